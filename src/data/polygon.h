// The points that a label may have beside its box: an outline, or the corners of an oriented box.
#pragma once

#include "base/box.h"

struct Point {
    float x, y;
};

struct Polygon {
    const Point *points;  // in fractions of the image
    int count;
};
