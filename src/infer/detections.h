// The boxes found in one image.
#pragma once

#include "base/box.h"

struct Detections {
    int count, classes;
    Box *boxes;  // fractions of the image, not clipped
    float *objectness;
    float *scores;  // [count][classes]; 0 where at or below the threshold, or suppressed
};
