// The one reader under all text formats, and what they share: fields, numbers, and users' text in messages.
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <initializer_list>
#include <string_view>

#include "base/arena.h"

constexpr size_t TEXT_MAX_FILE_BYTES = 1024 * MIB;
constexpr int TEXT_MAX_LINE_BYTES = 256 << 10;

// Takes LF, CRLF and CR; UTF-8 with or without a byte order mark; UTF-16 with one. It never waits for more than the
// line that it returns, so it can sit behind a prompt.
struct TextReader {
    const char *name;  // for messages
    int line;          // the number of the line last returned, from 1
    bool broken;       // reading ended with an error, not at the end of the text
    FILE *source;
    FILE *stream;  // the source, or its UTF-16 as UTF-8
    bool owns_source, after_cr;
    size_t bytes_read;
    char buffer[TEXT_MAX_LINE_BYTES + 1];
};

// Both set up the whole reader. An attached stream, such as stdin, stays open after text_close, which
// every reader needs.
bool text_open(TextReader *reader, const char *path, Error *err);
void text_attach(TextReader *reader, FILE *stream, const char *name);
void text_close(TextReader *reader);

// The next line that is not blank, trimmed. It may be changed, and lasts until the next call. Null at the end, and
// after an error.
char *text_next(TextReader *reader, Error *err);

// Calls `visit` with each such line of a file and its number. False after an error, or as soon as `visit` is false.
template <typename Visit>
bool text_for_each_line(const char *path, Error *err, Visit visit)
{
    TextReader reader;
    bool ok = text_open(&reader, path, err);
    for (char *line; ok && (line = text_next(&reader, err));) ok = visit(line, reader.line);
    text_close(&reader);
    return ok && !reader.broken;
}

// The next four cut in place and return the new start.
char *text_trim(char *text);

// Drops the double quotes that file managers and spreadsheets put around a path or a cell.
char *text_unquote(char *text);

// Drops the commas and semicolons that a spreadsheet saves for the empty cells at the end of a row.
char *text_drop_empty_cells(char *text);

// Turns the spaces that word processors and web pages leave, no-break and zero-width ones among them, into blanks. Not
// for paths, which may hold them.
char *text_plain_spaces(char *text);

// Cuts the next blank-separated field off `*rest`; null if there is none.
char *text_field(char **rest);

// Cuts `text` at its first `separator` and returns what follows, trimmed; null if there is none.
char *text_split(char *text, char separator);

bool text_is_blank(char c);

// In any case.
bool text_is_one_of(std::string_view word, std::initializer_list<std::string_view> words);

// Decimal numbers, whatever the locale. The whole text must be one finite number that fits the type; if it is not,
// `*value` is left alone.
bool text_int(const char *text, int *value);
bool text_int64(const char *text, int64_t *value);
bool text_float(const char *text, float *value);
bool text_double(const char *text, double *value);

// The bytes in the character at `text`, and its code. If they are not valid UTF-8: 0, and the first byte.
int text_character(const char *text, int *code);
int text_character_bytes(const char *text);

// Text that is safe to print: invisible characters and broken UTF-8 are escaped, and overlong text ends in "...".
// Use it within one expression: `fail(err, "%s", text_show(line).text)`.
struct ShownText {
    char text[512];
};
ShownText text_show(const char *text);

// Records "FILE:LINE: <text>" and returns false.
bool fail_at(Error *err, const char *file, int line, const char *format, ...) PRINTF_LIKE(4);

// Adds to the text in an array, as far as there is room.
void text_append(char *text, size_t size, const char *format, ...) PRINTF_LIKE(3);
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

// The same with the `format` and the arguments after it that the calling function was given.
#define TEXT_APPEND_ARGUMENTS(array, format)                                                                           \
    do {                                                                                                               \
        va_list args;                                                                                                  \
        va_start(args, format);                                                                                        \
        vsnprintf((array) + strlen(array), sizeof(array) - strlen(array), format, args);                               \
        va_end(args);                                                                                                  \
    } while (0)

// The candidate that `word` is most likely a misspelling of, or null if none is close.
const char *text_nearest(const char *word, const char *const *candidates, int count);
