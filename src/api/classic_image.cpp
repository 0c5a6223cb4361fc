// Darknet's images: planes of floats.
#include <stdlib.h>

#include <algorithm>

#include "api/classic.h"
#include "base/text.h"
#include "image/header.h"
#include "image/input_transform.h"

static size_t plane_size(image planes)
{
    return (size_t)planes.w * planes.h;
}

static image planes_allocate(int w, int h, int c, Error *err)
{
    if (w < 1 || h < 1 || c < 1) {
        fail(err, "an image cannot have %d x %d pixels and %d channels", w, h, c);
        return {};
    }
    float *data = (float *)classic_allocate((size_t)w * h, c * sizeof(float), err);
    return data ? image{w, h, c, data} : image{};
}

bool planes_check(image planes, Error *err)
{
    return (planes.data && planes.w > 0 && planes.h > 0 && planes.c > 0) || fail(err, "the image has no pixels");
}

void planes_fit(image from, image to, bool letter_box, Interpolation interpolation)
{
    if (from.w == to.w && from.h == to.h) {
        std::copy_n(from.data, plane_size(to) * to.c, to.data);
        return;
    }
    InputTransform picture = transform_fit({nullptr, from.w, from.h, {}}, to.w, to.h, letter_box, interpolation);
    for (int c = 0; c < to.c; c++)
        transform_apply_to_plane(&picture, from.data + c * plane_size(from), to.data + c * plane_size(to), to.w, to.h);
}

static image planes_fitted(image from, int w, int h, bool letter_box, Error *err)
{
    image to = planes_check(from, err) ? planes_allocate(w, h, from.c, err) : image{};
    if (to.data) planes_fit(from, to, letter_box, INTERPOLATION_DARKNET);
    return to;
}

// The caller names no network, so the open ones decide.
static bool choose_range(const char *path, ValueRange *range, Error *err)
{
    ImageInfo info;
    if (sessions_pixel_range(range)) return true;
    return image_probe(path, &info, err) &&
           (!info.is_16_bit ||
            fail(err, "%s: the open networks differ in pixel_range; close one, or convert this 16-bit image to 8 bits",
                 text_show(path).text));
}

static image planes_load(const char *path, Error *err)
{
    Image bytes = {};
    PixelFormat format = {3};
    if (!path) fail(err, "the image's path is null");
    if (!path || !choose_range(path, &format.range, err) || !image_load(path, format, 0, &bytes, err)) return {};
    image planes = planes_allocate(bytes.w, bytes.h, bytes.c, err);
    if (planes.data) copy_image_from_bytes(planes, (const char *)bytes.pixels);
    image_free(&bytes);
    return planes;
}

image make_image(int w, int h, int c)
{
    Error err = {};
    image planes = planes_allocate(w, h, c, &err);
    error_tell(__func__, &err);
    return planes;
}

image load_image_color(const char *path, int w, int h)
{
    Error err = {};
    image planes = planes_load(path, &err);
    if (planes.data && w != 0 && h != 0) {
        image whole = planes;
        planes = planes_fitted(whole, w, h, false, &err);
        free_image(whole);
    }
    error_tell(__func__, &err);
    return planes;
}

image letterbox_image(image from, int w, int h)
{
    Error err = {};
    image planes = planes_fitted(from, w, h, true, &err);
    error_tell(__func__, &err);
    return planes;
}

void copy_image_from_bytes(image to, const char *interleaved)
{
    Error err = {};
    if (!interleaved) fail(&err, "the bytes are null");
    size_t size = plane_size(to);
    if (interleaved && planes_check(to, &err))
        for (int c = 0; c < to.c; c++)
            for (size_t i = 0; i < size; i++) to.data[c * size + i] = (float)(uint8_t)interleaved[i * to.c + c] / 255;
    error_tell(__func__, &err);
}

void rgbgr_image(image picture)
{
    size_t size = plane_size(picture);
    if (picture.data && picture.c >= 3) std::swap_ranges(picture.data, picture.data + size, picture.data + 2 * size);
}

void free_image(image picture)
{
    free(picture.data);
}
