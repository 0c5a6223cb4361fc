#include "image/decode.h"

#include <stb/stb_image.h>
#include <string.h>

#include <algorithm>

// stb_image takes the bytes beyond a buffer's end for zeros. Reading through callbacks shows when it wants any.
struct Stream {
    ImageFile file;
    size_t at;
    bool ran_dry;
};

static int stream_read(void *context, char *to, int wanted)
{
    Stream *s = (Stream *)context;
    size_t bytes = std::min((size_t)wanted, s->file.size - s->at);
    memcpy(to, s->file.data + s->at, bytes);
    s->at += bytes;
    if (bytes == 0) s->ran_dry = true;
    return (int)bytes;
}

static void stream_skip(void *context, int bytes)
{
    Stream *s = (Stream *)context;
    s->at = std::min(s->at + (size_t)max_int(bytes, 0), s->file.size);
}

static int stream_ended(void *context)
{
    const Stream *s = (const Stream *)context;
    return s->at == s->file.size;
}

bool decode_with_stb(ImageFile file, int channels, Image *image, Error *err)
{
    const stbi_io_callbacks callbacks = {stream_read, stream_skip, stream_ended};
    Stream stream = {file, 0, false};
    *image = {0, 0, channels, nullptr};
    image->pixels = stbi_load_from_callbacks(&callbacks, &stream, &image->w, &image->h, nullptr, channels);
    if (image->pixels && !stream.ran_dry) return true;
    image_free(image);
    const char *cause = stbi_failure_reason() ? stbi_failure_reason() : "corrupt data";
    if (stream.ran_dry || strcmp(cause, "outofdata") == 0) return fail_incomplete(file, err);
    if (strcmp(cause, "outofmem") == 0) return fail(err, "%s: out of host memory while decoding it", file.path);
    return fail_damaged(file, cause, err);
}

// stb_image reads these too, but ignores the value of white and swaps the bytes of 16-bit samples.
bool decode_pnm(ImageFile file, const ImageHeader *header, int channels, Image *image, Error *err)
{
    int sample_bytes = header->white > UINT8_MAX ? 2 : 1;
    size_t pixels = header->w * header->h, pixel_bytes = (size_t)sample_bytes * header->channels;
    size_t start = header->first_pixel, end = start + pixels * pixel_bytes;
    if (end > file.size) return fail_incomplete(file, err);
    // Only the file's size tells a header that ends in CRLF from a first sample that equals LF.
    if (end + 1 == file.size && memcmp(file.data + start - 1, "\r\n", 2) == 0) start++;
    if (!image_allocate((int)header->w, (int)header->h, channels, image, err)) return false;
    for (size_t i = 0; i < pixels; i++) {
        uint8_t rgb[3];
        for (int c = 0; c < 3; c++) {
            const uint8_t *sample = file.data + start + i * pixel_bytes;
            if (header->channels == 3) sample += (size_t)c * sample_bytes;
            int value = min_int(sample_bytes == 2 ? sample[0] << 8 | sample[1] : sample[0], header->white);
            rgb[c] = (uint8_t)((value * 255 + header->white / 2) / header->white);
        }
        put_colour(image->pixels + i * channels, channels, rgb);
    }
    return true;
}
