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

// stb_image before 2.28 writes beyond its tables when a damaged file claims more codes than there are symbols.
static bool huffman_tables_fit(ImageFile file)
{
    constexpr size_t CODE_LENGTHS = 16, SYMBOLS = 256;
    for (JpegSegment s = {}; jpeg_find_segment(file, s.end, &s);) {
        if (s.marker != JPEG_HUFFMAN_TABLES) continue;
        for (size_t at = s.start + 4; at < s.end;) {  // each is an id, the number of codes of each length, the symbols
            size_t codes = 0;
            for (size_t i = 1; i <= CODE_LENGTHS && at + i < s.end; i++) codes += file.data[at + i];
            at += 1 + CODE_LENGTHS + codes;
            if (codes > SYMBOLS || at > s.end) return false;
        }
    }
    return true;
}

static bool decode_copy(ImageFile copy, int channels, Image *image, Error *err)
{
    if (copy.size == 0) return fail_incomplete(copy, err);
    if (!huffman_tables_fit(copy)) return fail_damaged(copy, "a faulty Huffman table", err);
    return decode_with_stb(copy, channels, image, err);
}

bool decode_jpeg(ImageFile file, int channels, int *shrink, Image *image, Error *err)
{
    *shrink = 1;
    Arena arena = {};
    uint8_t *copy = ARENA_NEW(&arena, uint8_t, file.size, err);
    bool ok = copy && decode_copy({file.path, copy, copy_segments(file, copy)}, channels, image, err);
    arena_free(&arena);
    return ok;
}
