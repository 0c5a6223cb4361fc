// WebP through libwebp.
#include <webp/decode.h>

#include "image/decode.h"

HeaderResult webp_read_size(ImageFile file, ImageHeader *header, Error *err)
{
    WebPBitstreamFeatures features;
    VP8StatusCode status = WebPGetFeatures(file.data, file.size, &features);
    if (status == VP8_STATUS_NOT_ENOUGH_DATA) return HEADER_CUT;
    if (status != VP8_STATUS_OK || features.has_animation) {
        fail_damaged(file, status == VP8_STATUS_OK ? "an animated WebP" : "a damaged WebP header", err);
        return HEADER_INVALID;
    }
    header->w = features.width;
    header->h = features.height;
    return HEADER_READ;
}

static VP8StatusCode decode_rgb(ImageFile file, const Image *rgb)
{
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config)) return VP8_STATUS_INVALID_PARAM;
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {rgb->pixels, 3 * rgb->w, image_bytes(rgb)};
    return WebPDecode(file.data, file.size, &config);
}

bool decode_webp(ImageFile file, const ImageHeader *header, int channels, Image *image, Error *err)
{
    if (!image_allocate((int)header->w, (int)header->h, 3, image, err)) return false;
    VP8StatusCode status = decode_rgb(file, image);
    if (status == VP8_STATUS_NOT_ENOUGH_DATA) return fail_incomplete(file, err);
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return fail_as(err, ERROR_MEMORY, "%s: out of host memory while decoding it", file.path);
    if (status != VP8_STATUS_OK) return fail_damaged(file, "corrupt WebP data", err);
    image->c = channels;
    for (size_t i = 0; channels == 1 && i < image_bytes(image); i++)
        put_color(image->pixels + i, 1, image->pixels + 3 * i);
    return true;
}
