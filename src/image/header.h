// What an image file's first bytes say: its format, size and orientation.
#pragma once

#include "image/image_buffer.h"

// An image file in memory, or the start of one.
struct ImageFile {
    const char *path;  // as messages show it
    const uint8_t *data;
    size_t size;
    int descriptor = -1;  // of the whole file, for a format whose parts may lie anywhere
};

enum ImageFormat { FORMAT_JPEG, FORMAT_PNG, FORMAT_BMP, FORMAT_GIF, FORMAT_PNM, FORMAT_WEBP, FORMAT_TIFF };

struct ImageHeader {
    ImageFormat format;
    int64_t w, h;     // as stored, before any rotation
    int orientation;  // as in EXIF, from 1 (upright) to 8

    size_t min_bytes;  // that the pixels take, where the format tells
    int white;         // the largest value of a sample; above 255 the image counts as 16-bit

    // PGM and PPM only.
    int channels;
    size_t first_pixel;
};

enum HeaderResult {
    HEADER_READ,
    HEADER_CUT,      // the bytes end within the header; no error is recorded, since the file may have more
    HEADER_INVALID,  // not an image, not one that we read, or too large
};

HeaderResult header_read(ImageFile file, ImageHeader *header, Error *err);

// The two errors of a file in a format that we read. They return false.
bool fail_incomplete(ImageFile file, Error *err);
bool fail_damaged(ImageFile file, const char *cause, Error *err);

// Whether the chunks that make up a PNG's image match their checksums, which stb_image ignores.
bool png_is_intact(ImageFile file);

// EXIF data is laid out as a TIFF file. An image whose tag is absent or senseless is upright, as in any viewer.
int exif_orientation(ImageFile exif);

// The headers that their decoder's library reads. A TIFF's may lie anywhere, so that is read by the file's descriptor.
HeaderResult jpeg_read_size(ImageFile file, ImageHeader *header, Error *err);
HeaderResult webp_read_size(ImageFile file, ImageHeader *header, Error *err);
HeaderResult tiff_read_size(ImageFile file, ImageHeader *header, Error *err);
