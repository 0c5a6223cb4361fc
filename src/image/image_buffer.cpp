#include "image/image_buffer.h"

#include <stdlib.h>

bool image_allocate(int w, int h, int c, Image *image, Error *err)
{
    *image = {w, h, c, nullptr};
    image->pixels = (uint8_t *)malloc(image_bytes(image));
    return image->pixels ||
           fail_as(err, ERROR_MEMORY, "out of host memory: cannot hold an image of %d x %d pixels", w, h);
}

void image_free(Image *image)
{
    free(image->pixels);
    *image = {};
}

void image_mean(const Image *image, float mean[3])
{
    // Sums over whole pixels and whole vector registers. At IMAGE_MAX_PIXELS they just fit into 32 bits.
    constexpr int LANES = 48;
    uint32_t lanes[LANES] = {};
    size_t bytes = image_bytes(image), at = 0;
    for (; at + LANES <= bytes; at += LANES)
        for (int i = 0; i < LANES; i++) lanes[i] += image->pixels[at + i];
    uint64_t sums[3] = {};
    for (int i = 0; i < LANES; i++) sums[i % image->c] += lanes[i];
    for (; at < bytes; at++) sums[at % image->c] += image->pixels[at];
    for (int c = 0; c < 3; c++) mean[c] = (float)((double)sums[c % image->c] / (255.0 * image->w * image->h));
}
