// JPEG through stb_image, for machines without libjpeg.
#include <string.h>

#include "base/arena.h"
#include "image/decode.h"

// Copies the file without the stray bytes between its segments, at which stb_image gives up. Returns the copy's size,
// or 0 if the file lacks its end marker.
static size_t copy_segments(ImageFile file, uint8_t *copy)
{
    JpegSegment previous = {0, 0, 2};  // the signature
    size_t size = previous.end;
    memcpy(copy, file.data, size);
    for (JpegSegment s; jpeg_find_segment(file, previous.end, &s); previous = s) {
        size_t start = previous.marker == JPEG_START_OF_SCAN ? previous.end : s.start;  // keeps the compressed data
        memcpy(copy + size, file.data + start, s.end - start);
        size += s.end - start;
        if (s.marker == JPEG_END_OF_IMAGE) return size;
    }
    return 0;
}

bool decode_jpeg(ImageFile file, int channels, int *shrink, Image *image, Error *err)
{
    *shrink = 1;
    Arena arena = {};
    uint8_t *copy = ARENA_NEW(&arena, uint8_t, file.size, err);
    if (!copy) return false;
    size_t size = copy_segments(file, copy);
    bool ok = size ? decode_with_stb({file.path, copy, size}, channels, image, err) : fail_incomplete(file, err);
    arena_free(&arena);
    return ok;
}
