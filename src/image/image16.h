// 16-bit images, on their way from a decoder to 8 bits. Thermal cameras and microscopes use a small part of the values.
#pragma once

#include "image/image_buffer.h"

// Laid out as an Image.
struct Image16 {
    int w, h, c;
    uint16_t *samples;
};

bool image16_allocate(int w, int h, int c, Image16 *image, Error *err);
void image16_free(Image16 *image);

inline size_t image16_samples(const Image16 *image)
{
    return (size_t)image->w * image->h * image->c;
}

// See image_used_range.
ValueRange image16_used_range(const Image16 *image);

// `white` is the largest value that the file can hold. It fails if the result would be blank or nearly flat.
bool image16_convert(const Image16 *from, int white, PixelFormat format, const char *path, Image *image, Error *err);
