// Non-maximum suppression. These functions touch nothing but their arguments, so images can be done in parallel.
#pragma once

#include "infer/detections.h"

// Class by class, in descending score, a box that still has its score zeroes that of each later box which overlaps it
// by more than `limit` (0 or more). Of equal scores the earlier box goes first. `scratch` holds found->count ints.
void nms_apply(Detections *found, NmsKind kind, float limit, int *scratch);

// The same in one round, by objectness and plain IoU. A loser's objectness and all its scores are zeroed.
void nms_apply_objectness(Detections *found, float limit, int *scratch);
