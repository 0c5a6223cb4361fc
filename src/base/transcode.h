// The bytes of a stream as UTF-8, through iconv.
#pragma once

#include <iconv.h>
#include <stdio.h>

struct Transcoder {
    FILE *stream;
    bool converts;
    iconv_t converter;
    bool invalid;  // the text ended early, at bytes that are not of its encoding
    size_t pending;
    char input[4096];
};

// Without an `encoding` the bytes pass unchanged. False if there is none of that name.
bool transcoder_open(Transcoder *t, FILE *stream, const char *encoding);
void transcoder_close(Transcoder *t);

// Returns the number of bytes, which is 0 only at the end. `capacity` must hold any one character.
size_t transcoder_read(Transcoder *t, char *text, size_t capacity);
