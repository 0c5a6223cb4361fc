#include "image/image16.h"

#include <stdlib.h>

#include <algorithm>

constexpr int LEVELS = 256;
constexpr int FLAT_LEVELS = 16;  // all that 12-bit data gets in a 16-bit file

bool image16_allocate(int w, int h, int c, Image16 *image, Error *err)
{
    *image = {w, h, c, nullptr};
    image->samples = (uint16_t *)malloc(image16_samples(image) * sizeof *image->samples);
    return image->samples ||
           fail_as(err, ERROR_MEMORY, "out of host memory: cannot hold an image of %d x %d pixels", w, h);
}

void image16_free(Image16 *image)
{
    free(image->samples);
    *image = {};
}

// A value counts only if the next one down the diagonal goes as far, which leaves out a sensor's defective pixels, rows
// and columns but keeps small objects. 0 and 65535 stand for no data.
ValueRange image16_used_range(const Image16 *image)
{
    const uint16_t *samples = image->samples;
    size_t count = image16_samples(image), diagonal = (size_t)(image->w + 1) * image->c;
    ValueRange used = {UINT16_MAX, 0};
    for (size_t i = diagonal; i < count; i++) {
        int lower = min_int(samples[i], samples[i - diagonal]), higher = max_int(samples[i], samples[i - diagonal]);
        if (lower > 0 && higher < UINT16_MAX) used = {min_int(used.low, higher), max_int(used.high, lower)};
    }
    if (used.low < used.high) return used;
    auto extremes = std::minmax_element(samples, samples + count);
    return {*extremes.first, *extremes.second};
}

static bool check_contrast(const Image16 *image, int white, ValueRange range, const char *path, Error *err)
{
    ValueRange used = image16_used_range(image);
    if (used.low == used.high) return true;
    if (range.high == 0)
        return (used.high - used.low) * LEVELS > FLAT_LEVELS * white ||
               fail(err,
                    "%s: this 16-bit image uses only the values %d to %d, and would be nearly flat; give the values "
                    "of black and white in [net], as `detector init` does, such as pixel_range=%d,%d, or "
                    "pixel_range=0,%d to take it as it is",
                    path, used.low, used.high, used.low, used.high, white);
    return (used.high > range.low && used.low < range.high) ||
           fail(err,
                "%s: the values of this 16-bit image, %d to %d, lie outside the cfg's pixel_range=%d,%d, so it would "
                "be blank; record it as the training images were, or change pixel_range",
                path, used.low, used.high, range.low, range.high);
}

bool image16_convert(const Image16 *from, int white, PixelFormat format, const char *path, Image *image, Error *err)
{
    if (!check_contrast(from, white, format.range, path, err) ||
        !image_allocate(from->w, from->h, format.channels, image, err))
        return false;
    ValueRange range = format.range.high > 0 ? format.range : ValueRange{0, white};
    uint8_t levels[UINT16_MAX + 1];
    for (int value = 0; value <= UINT16_MAX; value++)
        levels[value] = (uint8_t)clamp_int((value - range.low) * LEVELS / (range.high - range.low + 1), 0, LEVELS - 1);
    const uint16_t *sample = from->samples;
    int green = from->c / 2, blue = from->c - 1;
    for (size_t at = 0; at < image_bytes(image); at += image->c, sample += from->c) {
        const uint8_t rgb[3] = {levels[sample[0]], levels[sample[green]], levels[sample[blue]]};
        put_color(image->pixels + at, image->c, rgb);
    }
    return true;
}
