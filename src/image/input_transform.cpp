#include "image/input_transform.h"

#include <algorithm>

// Where the scaled image lies on the canvas. It may reach outside.
struct Content {
    int left, top, w, h;
};

// Scales the image until its width, or else its height, is the canvas's. Darknet rounds the other side down.
static Content centred(int image_w, int image_h, int w, int h, bool by_width, Interpolation interpolation)
{
    int from = by_width ? image_w : image_h, to = by_width ? w : h;
    auto scaled = [&](int side) {
        return max_int(interpolation == INTERPOLATION_DARKNET ? (int)((int64_t)side * to / from)
                                                              : (int)lrint(side * ((double)to / from)),
                       1);
    };
    int content_w = scaled(image_w), content_h = scaled(image_h);
    return {(w - content_w) / 2, (h - content_h) / 2, content_w, content_h};
}

static bool is_wider_than_canvas(int image_w, int image_h, int w, int h)
{
    return (int64_t)w * image_h < (int64_t)h * image_w;
}

static Content letterbox_content(int image_w, int image_h, int w, int h, Interpolation interpolation)
{
    return centred(image_w, image_h, w, h, is_wider_than_canvas(image_w, image_h, w, h), interpolation);
}

static float corner_aligned_step(int from, int to)
{
    return to > 1 ? (float)(from - 1) / (float)(to - 1) : 0;
}

static void align_corners(MosaicPatch *t, Content content)
{
    t->left = max_int(content.left, 0);
    t->top = max_int(content.top, 0);
    t->right = min_int(content.left + content.w, t->right);
    t->bottom = min_int(content.top + content.h, t->bottom);
    t->dx = corner_aligned_step(t->source.w, content.w);
    t->dy = corner_aligned_step(t->source.h, content.h);
    t->x0 = (float)(t->left - content.left) * t->dx;
    t->y0 = (float)(t->top - content.top) * t->dy;
}

// The patch goes on beyond the image, where it has the grey `fill`.
static void align_edges(MosaicPatch *t, Content content, float fill)
{
    std::fill_n(t->source.mean, 3, fill / 255);
    t->dx = (float)t->source.w / (float)content.w;
    t->dy = (float)t->source.h / (float)content.h;
    t->x0 = (0.5f - (float)content.left) * t->dx - 0.5f;
    t->y0 = (0.5f - (float)content.top) * t->dy - 0.5f;
}

static InputTransform transform_of(Source source, Content content, int w, int h, Interpolation interpolation)
{
    MosaicPatch patch = {};
    patch.source = source;
    patch.right = w;
    patch.bottom = h;
    patch.saturation = patch.exposure = 1;
    patch.averages = interpolation == INTERPOLATION_AREA;
    if (interpolation == INTERPOLATION_DARKNET)
        align_corners(&patch, content);
    else
        align_edges(&patch, content, letterbox_fill(interpolation));
    return {1, {patch}, {}};
}

InputTransform transform_fit(Source source, int w, int h, bool letter_box, Interpolation interpolation)
{
    Content content = letter_box ? letterbox_content(source.w, source.h, w, h, interpolation) : Content{0, 0, w, h};
    return transform_of(source, content, w, h, interpolation);
}

InputTransform transform_center_crop(Source source, int w, int h, Interpolation interpolation)
{
    bool by_width = !is_wider_than_canvas(source.w, source.h, w, h);
    return transform_of(source, centred(source.w, source.h, w, h, by_width, interpolation), w, h, interpolation);
}

Box letterbox_undo(Box box, int image_w, int image_h, int w, int h, Interpolation interpolation)
{
    Content content = letterbox_content(image_w, image_h, w, h, interpolation);
    float x_scale = (float)w / (float)content.w, y_scale = (float)h / (float)content.h, x = 0.5f, y = 0.5f;
    // Darknet takes the content for centred, although an odd margin has moved it by half a pixel.
    if (interpolation != INTERPOLATION_DARKNET) {
        x = ((float)content.left + (float)content.w / 2) / (float)w;
        y = ((float)content.top + (float)content.h / 2) / (float)h;
    }
    return {(box.x - x) * x_scale + 0.5f, (box.y - y) * y_scale + 0.5f, box.w * x_scale, box.h * y_scale};
}
