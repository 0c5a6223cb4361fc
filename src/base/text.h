// The one reader under all text formats.
#pragma once

#include "base/arena.h"

// The candidate that `word` is most likely a misspelling of, or null if none is close.
const char *text_nearest(const char *word, const char *const *candidates, int count);
