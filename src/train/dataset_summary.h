// What a data set holds, and how it suits the network.
#pragma once

#include "train/inputs.h"

// Through log_result: images, boxes per class, box sizes against the last head's anchors, and boxes that are too small.
void summary_print(Inputs *inputs, Error *err);
