// 8-bit images in host memory.
#pragma once

#include "base/error.h"

// Larger images are refused from their header alone.
constexpr int IMAGE_MAX_SIDE = 65500;
constexpr int64_t IMAGE_MAX_PIXELS = (int64_t)1 << 28;

// Interleaved rows without padding; `c` is 1 (grey) or 3 (RGB).
struct Image {
    int w, h, c;
    uint8_t *pixels;
};

// The pixels [left, right) x [top, bottom).
struct PixelRange {
    int left, top, right, bottom;
};

// The values from `low` to `high` of a 16-bit image.
struct ValueRange {
    int low, high;
};

// What an image file is converted to.
struct PixelFormat {
    int channels;
    ValueRange range = {};  // what the 256 levels are spread over in a 16-bit image; zeros for all that it can hold
};

// An image with uninitialised pixels.
bool image_allocate(int w, int h, int c, Image *image, Error *err);

void image_free(Image *image);

inline size_t image_bytes(const Image *image)
{
    return (size_t)image->w * image->h * image->c;
}

// Stores a colour as one pixel. Grey has stb_image's weights, so that it does not depend on the format.
inline void put_color(uint8_t *pixel, int channels, const uint8_t rgb[3])
{
    if (channels == 1)
        *pixel = (uint8_t)((77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]) >> 8);
    else
        for (int i = 0; i < 3; i++) pixel[i] = rgb[i];
}

// From 0 to 1. A grey image has the same value three times.
void image_mean(const Image *image, float mean[3]);
