#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>

constexpr size_t ALIGNMENT = alignof(max_align_t);
constexpr size_t CHUNK_BYTES = 64 << 10;
constexpr size_t FIRST_CAPACITY = 8;

struct alignas(ALIGNMENT) ArenaChunk {
    ArenaChunk *older;
    size_t used, capacity;
};

void *arena_push(Arena *arena, size_t count, size_t item_bytes, Error *err)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes) || bytes > SIZE_MAX / 4) {
        fail_as(err, ERROR_MEMORY, "out of host memory: cannot hold %zu items of %zu bytes", count, item_bytes);
        return nullptr;
    }
    bytes = round_up((int64_t)bytes, ALIGNMENT);
    ArenaChunk *chunk = arena->newest;
    if (!chunk || chunk->capacity - chunk->used < bytes) {
        size_t capacity = std::max(bytes, CHUNK_BYTES);
        chunk = (ArenaChunk *)calloc(1, sizeof *chunk + capacity);
        if (!chunk) {
            fail_as(err, ERROR_MEMORY, "out of host memory: cannot get another %zu MiB", capacity / MIB + 1);
            return nullptr;
        }
        *chunk = {arena->newest, 0, capacity};
        arena->newest = chunk;
    }
    char *memory = (char *)(chunk + 1) + chunk->used;
    chunk->used += bytes;
    return memory;
}

// The capacity is the count rounded up to a power of two, so it need not be stored.
void *arena_grow(Arena *arena, void *items, size_t count, size_t item_bytes, Error *err)
{
    bool full = count >= FIRST_CAPACITY && (count & (count - 1)) == 0;
    if (items && !full) return items;
    void *larger = arena_push(arena, std::max(2 * count, FIRST_CAPACITY), item_bytes, err);
    if (larger && items) memcpy(larger, items, count * item_bytes);
    return larger;
}

char *arena_printf(Arena *arena, Error *err, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t bytes = (size_t)vsnprintf(nullptr, 0, format, args) + 1;
    char *text = ARENA_NEW(arena, char, bytes, err);
    if (text) vsnprintf(text, bytes, format, again);
    va_end(again);
    va_end(args);
    return text;
}

void arena_adopt(Arena *arena, Arena *from)
{
    if (!from->newest) return;
    ArenaChunk *oldest = from->newest;
    while (oldest->older) oldest = oldest->older;
    oldest->older = arena->newest;
    arena->newest = from->newest;
    from->newest = nullptr;
}

void arena_free(Arena *arena)
{
    // The Arena itself may live in one of its chunks.
    ArenaChunk *chunk = arena->newest;
    arena->newest = nullptr;
    while (chunk) {
        ArenaChunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}
