// The one reader and writer of image files. It reads JPEG, PNG, TIFF, BMP, GIF, WebP
// and binary PGM and PPM. Any number of threads may call it at once.
#pragma once

#include <stdio.h>

#include "image/image_buffer.h"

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

// Writes a JPEG or a PNG, as the extension says. After a failure an earlier file of that name is intact.
bool image_save(const char *path, const Image *image, Error *err);

// The caller looks for errors in the stream.
bool image_write_jpeg(FILE *stream, const Image *image, int quality);
