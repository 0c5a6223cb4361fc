// What image_load does to a decoded image. Each function replaces `image`, or on failure leaves it as it was.
#pragma once

#include "image/image_buffer.h"

// Averages down to w x h. `image` is a full_w x full_h image that has been divided by `shrink` already, so its last
// column and row may stand for fewer pixels than the others.
bool image_reduce(Image *image, int full_w, int full_h, int shrink, int w, int h, Error *err);

inline bool orientation_swaps_sides(int orientation)
{
    return orientation >= 5;
}

// Undoes an EXIF orientation.
bool image_apply_orientation(Image *image, int orientation, Error *err);
