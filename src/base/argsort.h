// Sorting that leaves the things where they are.
#pragma once

#include <algorithm>
#include <numeric>

#include "base/arena.h"

// The numbers below `count`, ordered by `less`, and equal ones by their value. Null, with an error, without memory.
template <typename Less>
int *argsort(int count, Less less, Arena *arena, Error *err)
{
    int *order = ARENA_NEW(arena, int, count, err);
    if (!order) return nullptr;
    std::iota(order, order + count, 0);
    std::stable_sort(order, order + count, less);
    return order;
}
