// For machines without libwebp.
#include "image/decode.h"

static bool refuse(ImageFile file, Error *err)
{
    return fail(err,
                "%s: this is a WebP image, which this build cannot read; convert to JPEG or PNG, or install "
                "libwebp-dev and run make again",
                file.path);
}

HeaderResult webp_read_size(ImageFile file, ImageHeader *, Error *err)
{
    refuse(file, err);
    return HEADER_FAULTY;
}

bool decode_webp(ImageFile file, const ImageHeader *, int, Image *, Error *err)
{
    return refuse(file, err);
}
