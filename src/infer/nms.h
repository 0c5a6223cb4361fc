// Non-maximum suppression.
#pragma once

#include "infer/detections.h"

// Class by class, in descending score, each detection that is left removes the later ones that overlap it by more than
// `limit` (0 or more). Of equal scores the earlier goes first. Scores must be above 0. The rest keep their order.
bool nms_apply(Detections *found, NmsKind kind, float limit, Arena *scratch, Error *err);
