// An arena owns host memory that is freed all at once.
#pragma once

#include "base/error.h"

// Start from `Arena arena = {};`. An arena belongs to one thread at a time.
struct Arena {
    struct ArenaChunk *newest;
};

// Zeroed memory for `count` items, aligned for any type. Null, with an error, if there is none.
void *arena_push(Arena *arena, size_t count, size_t item_bytes, Error *err);
#define ARENA_NEW(arena, Type, count, err) ((Type *)arena_push(arena, count, sizeof(Type), err))

// Makes room for item number `count` in an array that grows one item at a time from a null pointer, and returns the
// array, which may have moved.
void *arena_grow(Arena *arena, void *items, size_t count, size_t item_bytes, Error *err);
#define ARENA_GROW(arena, Type, items, count, err) ((Type *)arena_grow(arena, items, count, sizeof(Type), err))

// Appends `item` to such an array. A failure leaves the array as it was.
template <typename Item, typename Count, typename Value = Item>
bool arena_append(Arena *arena, Item **items, Count *count, Value item, Error *err)
{
    Item *grown = ARENA_GROW(arena, Item, *items, *count, err);
    if (grown) (*items = grown)[(*count)++] = item;
    return grown != nullptr;
}

char *arena_printf(Arena *arena, Error *err, const char *format, ...) PRINTF_LIKE(3);

inline char *arena_strdup(Arena *arena, const char *text, Error *err)
{
    return arena_printf(arena, err, "%s", text);
}

// Hands all of `from`'s memory to `arena`; pointers into it stay valid.
void arena_adopt(Arena *arena, Arena *from);

void arena_free(Arena *arena);
