// Which image files show one photo. Validating on a copy of a training image is a leak.
#pragma once

#include "base/arena.h"
#include "base/thread_pool.h"

// Without the original, more files than this with one name are a numbered series, and no photo's copies.
constexpr int COPIES_MAX_WITHOUT_ORIGINAL = 100;

// For each path, the index of the first that shows the same photo: a file with the same bytes, or an augmented copy by
// its name, as a_jpg.rf.HASH.jpg and a_aug2.jpg are of a.jpg. Null after an error. `pool` may be null.
int *copies_find(const char *const *paths, int count, Pool *pool, Arena *arena, Error *err);
