// Which images are for training, and which for validation.
#pragma once

#include "init/collection.h"

// Whether the data set has a split of its own. If so, each image is then for training, for validation, or left out.
bool split_keep(Collection *c);

bool split_draw(Collection *c, uint64_t seed);
