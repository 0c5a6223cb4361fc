// Each rank scores a share of the validation images. These add the shares up, on every rank; all ranks call them.
#pragma once

#include "dist/ranks.h"
#include "metrics/accuracy.h"
#include "metrics/review.h"

// This rank's images, which may be none.
bool share_take(const Dataset *whole, const Ranks *ranks, Arena *arena, Dataset *share, Error *err);

bool share_add_map(Ranks *ranks, const Dataset *whole, MapTally *tally, Review *review, Error *err);
void share_add_accuracy(Ranks *ranks, Accuracy *accuracy);
