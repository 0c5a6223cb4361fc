// Writes the wire format of Protocol Buffers into memory.
#pragma once

#include "base/error.h"

// Start from `Proto proto = {err};`. After an error nothing more is written, so ask `failed(err)` once, at the end.
struct Proto {
    Error *err;
    uint8_t *data = nullptr;
    size_t size = 0, capacity = 0;
};

// A repeated field is written once for each value.
void proto_int(Proto *p, int field, int64_t value);
void proto_float(Proto *p, int field, float value);
void proto_bytes(Proto *p, int field, const void *data, size_t size);
void proto_text(Proto *p, int field, const char *text);

// What is written between these two is the content of a field: another message's fields, or bytes in pieces.
size_t proto_begin(Proto *p, int field);
void proto_end(Proto *p, size_t begun);
void proto_append(Proto *p, const void *data, size_t size);

void proto_free(Proto *p);
