// 8-bit images in host memory: the one reader under all image files. It reads JPEG, PNG, TIFF, BMP, GIF, WebP
// and binary PGM and PPM. Any number of threads may call it at once.
#pragma once

#include <stdio.h>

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

struct ImageInfo {
    int w, h;         // of the upright image
    bool rotated;     // by its EXIF orientation
    int orientation;  // as in EXIF, from 1 (upright) to 8
    bool is_16_bit;
};

// Reads only the header.
bool image_probe(const char *path, ImageInfo *info, Error *err);

// The size to which image_load reduces a w x h image: unchanged if `max_side` is 0 or no side exceeds it.
void image_reduced_size(int w, int h, int max_side, int *reduced_w, int *reduced_h);

// Decodes by content, turns the image upright, converts it to `format` and reduces it by averaging. It fails for
// a 16-bit image that would lose its contrast.
bool image_load(const char *path, PixelFormat format, int max_side, Image *image, Error *err);

// Finds the errors that image_load would, but for a JPEG at a fraction of the cost.
bool image_verify(const char *path, PixelFormat format, Error *err);

// Decodes a 16-bit image and gives the values that it uses, apart from defective pixels and areas without data.
bool image_used_range(const char *path, ValueRange *range, Error *err);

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

// Writes a JPEG or a PNG, as the extension says. After a failure an earlier file of that name is intact.
bool image_save(const char *path, const Image *image, Error *err);

// The caller looks for errors in the stream.
bool image_write_jpeg(FILE *stream, const Image *image, int quality);
