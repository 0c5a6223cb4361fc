#include "base/protobuf.h"

#include <stdlib.h>
#include <string.h>

#include <algorithm>

enum WireType { WIRE_VARINT = 0, WIRE_SIZED = 2, WIRE_FIXED32 = 5 };

constexpr size_t MAX_MESSAGE_BYTES = INT32_MAX;

struct Varint {
    uint8_t bytes[10];
    size_t size;
};

// Seven bits a byte, the lowest first; the top bit says that more follow.
static Varint varint_of(uint64_t value)
{
    Varint v = {};
    for (; value >= 0x80; value >>= 7) v.bytes[v.size++] = (uint8_t)(value | 0x80);
    v.bytes[v.size++] = (uint8_t)value;
    return v;
}

static bool reserve(Proto *p, size_t more)
{
    if (failed(p->err)) return false;
    if (more > MAX_MESSAGE_BYTES - p->size) return fail(p->err, "the file would pass 2 GiB, the limit of its format");
    if (p->size + more <= p->capacity) return true;
    size_t capacity = std::max(p->size + more, p->capacity + p->capacity / 2);
    uint8_t *data = (uint8_t *)realloc(p->data, capacity);
    if (!data) return fail_as(p->err, ERROR_MEMORY, "out of host memory: cannot get %zu MiB", capacity / MIB + 1);
    p->data = data;
    p->capacity = capacity;
    return true;
}

void proto_append(Proto *p, const void *data, size_t size)
{
    if (size == 0 || !reserve(p, size)) return;
    memcpy(p->data + p->size, data, size);
    p->size += size;
}

static void append_varint(Proto *p, uint64_t value)
{
    Varint v = varint_of(value);
    proto_append(p, v.bytes, v.size);
}

static void append_key(Proto *p, int field, WireType type)
{
    append_varint(p, (uint64_t)field << 3 | type);
}

void proto_int(Proto *p, int field, int64_t value)
{
    append_key(p, field, WIRE_VARINT);
    append_varint(p, (uint64_t)value);
}

void proto_float(Proto *p, int field, float value)
{
    append_key(p, field, WIRE_FIXED32);
    proto_append(p, &value, sizeof value);
}

void proto_bytes(Proto *p, int field, const void *data, size_t size)
{
    append_key(p, field, WIRE_SIZED);
    append_varint(p, size);
    proto_append(p, data, size);
}

void proto_text(Proto *p, int field, const char *text)
{
    proto_bytes(p, field, text, strlen(text));
}

size_t proto_begin(Proto *p, int field)
{
    append_key(p, field, WIRE_SIZED);
    return p->size;
}

// The content moves up to make room for its length.
void proto_end(Proto *p, size_t begun)
{
    Varint length = varint_of(p->size - begun);
    if (!reserve(p, length.size)) return;
    memmove(p->data + begun + length.size, p->data + begun, p->size - begun);
    memcpy(p->data + begun, length.bytes, length.size);
    p->size += length.size;
}

void proto_free(Proto *p)
{
    free(p->data);
    *p = {p->err};
}
