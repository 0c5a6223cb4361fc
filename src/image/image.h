// 8-bit pictures in host memory: the one reader under all image files.
#pragma once

#include "base/error.h"

// Interleaved rows without padding; `c` is 1 (grey) or 3 (RGB).
struct Image {
    int w, h, c;
    uint8_t *pixels;
};

struct ImageInfo {
    int w, h;     // of the upright picture
    bool turned;  // by its EXIF orientation
};

// Reads only the header.
bool image_probe(const char *path, ImageInfo *info, Error *err);

// The size to which image_load reduces a w x h picture: unchanged if `max_side` is 0 or no side exceeds it.
void image_reduced_size(int w, int h, int max_side, int *reduced_w, int *reduced_h);

// Decodes by content, turns the picture upright, converts it to `channels` and reduces it by averaging.
bool image_load(const char *path, int channels, int max_side, Image *image, Error *err);

void image_free(Image *image);
