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

constexpr stbi_io_callbacks CALLBACKS = {stream_read, stream_skip, stream_ended};

static bool check_decoded(const Stream *stream, const void *pixels, Error *err)
{
    if (pixels && !stream->ran_dry) return true;
    const char *cause = stbi_failure_reason() ? stbi_failure_reason() : "corrupt data";
    if (stream->ran_dry || strcmp(cause, "outofdata") == 0) return fail_incomplete(stream->file, err);
    if (strcmp(cause, "outofmem") == 0)
        return fail_as(err, ERROR_MEMORY, "%s: out of host memory while decoding it", stream->file.path);
    return fail_damaged(stream->file, cause, err);
}

bool decode_with_stb(ImageFile file, int channels, Image *image, Error *err)
{
    Stream stream = {file, 0, false};
    *image = {0, 0, channels, nullptr};
    image->pixels = stbi_load_from_callbacks(&CALLBACKS, &stream, &image->w, &image->h, nullptr, channels);
    return check_decoded(&stream, image->pixels, err);
}

bool decode_png16(ImageFile file, Image16 *image, Error *err)
{
    constexpr size_t COLOR_TYPE = 25, HAS_COLOR = 2;  // in the header, which has been read
    Stream stream = {file, 0, false};
    *image = {0, 0, file.data[COLOR_TYPE] & HAS_COLOR ? 3 : 1, nullptr};
    image->samples = stbi_load_16_from_callbacks(&CALLBACKS, &stream, &image->w, &image->h, nullptr, image->c);
    return check_decoded(&stream, image->samples, err);
}

// Null if the file is too short. stb_image reads PGM and PPM too, but ignores the value of white and swaps the bytes of
// 16-bit samples.
static const uint8_t *pnm_samples(ImageFile file, const ImageHeader *header, int sample_bytes)
{
    size_t start = header->first_pixel, end = start + header->w * header->h * header->channels * sample_bytes;
    if (end > file.size) return nullptr;
    // Only the file's size tells a header that ends in CRLF from a first sample that equals LF.
    return file.data + start + (end + 1 == file.size && memcmp(file.data + start - 1, "\r\n", 2) == 0);
}

bool decode_pnm(ImageFile file, const ImageHeader *header, int channels, Image *image, Error *err)
{
    const uint8_t *from = pnm_samples(file, header, 1);
    if (!from) return fail_incomplete(file, err);
    if (!image_allocate((int)header->w, (int)header->h, channels, image, err)) return false;
    uint8_t levels[UINT8_MAX + 1];
    for (int value = 0; value <= UINT8_MAX; value++)
        levels[value] = (uint8_t)((min_int(value, header->white) * 255 + header->white / 2) / header->white);
    int green = header->channels / 2, blue = header->channels - 1;
    for (size_t at = 0; at < image_bytes(image); at += channels, from += header->channels) {
        const uint8_t rgb[3] = {levels[from[0]], levels[from[green]], levels[from[blue]]};
        put_color(image->pixels + at, channels, rgb);
    }
    return true;
}

bool decode_pnm16(ImageFile file, const ImageHeader *header, Image16 *image, Error *err)
{
    const uint8_t *from = pnm_samples(file, header, 2);
    if (!from) return fail_incomplete(file, err);
    if (!image16_allocate((int)header->w, (int)header->h, header->channels, image, err)) return false;
    for (size_t i = 0; i < image16_samples(image); i++)
        image->samples[i] = (uint16_t)(from[2 * i] << 8 | from[2 * i + 1]);
    return true;
}
