// Which images are for training, and which for validation.
#pragma once

#include "project/collection.h"

// Follows what the data set states. Afterwards each image is one item, for training, for validation, or left out.
bool split_keep(Collection *c, bool skip_bad);

// Puts all copies of a photo on one side, and draws a split if the data set has none. No item may be marked as left
// out, but afterwards some may be.
bool split_finish(Collection *c, uint64_t seed);
