// Pixels as other programs and libraries lay them out, and the way from there to an Image.
#pragma once

#include "image/image_buffer.h"

enum PixelOrder { PIXELS_RGB, PIXELS_BGR, PIXELS_GREY };

struct Rows {
    const uint8_t *pixels;
    int w, h;
    size_t stride;  // bytes from one row to the next
    PixelOrder order;
};

inline int pixel_bytes(PixelOrder order)
{
    return order == PIXELS_GREY ? 1 : 3;
}

// Whether the rows are an Image with that many channels already. If so, `view` is that image, and owns nothing.
bool rows_view(Rows rows, int channels, Image *view);

// `image` is empty or an earlier copy, whose memory is used again if it has the right size.
bool rows_copy(Rows rows, int channels, Image *image, Error *err);
