// The decoders behind image_load. They give the image as stored, not yet rotated, and never fill in for missing data.
#pragma once

#include "image/header.h"
#include "image/image16.h"

// `*shrink` is a power of two: on entry the most by which the decoder may divide
// both sides, rounding up, and on return what it did divide them by.
bool decode_jpeg(ImageFile file, int channels, int *shrink, Image *image, Error *err);

// PNG, BMP and GIF.
bool decode_with_stb(ImageFile file, int channels, Image *image, Error *err);
bool decode_png16(ImageFile file, Image16 *image, Error *err);

bool decode_webp(ImageFile file, const ImageHeader *header, int channels, Image *image, Error *err);

bool decode_pnm(ImageFile file, const ImageHeader *header, int channels, Image *image, Error *err);
bool decode_pnm16(ImageFile file, const ImageHeader *header, Image16 *image, Error *err);

bool decode_tiff(ImageFile file, int channels, Image *image, Error *err);
bool decode_tiff16(ImageFile file, Image16 *image, Error *err);
