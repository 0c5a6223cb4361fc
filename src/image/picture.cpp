#include "image/picture.h"

struct Content {
    int w, h;
};

static Content letterbox_content(int image_w, int image_h, int w, int h)
{
    if ((int64_t)w * image_h < (int64_t)h * image_w) return {w, max_int((int)((int64_t)image_h * w / image_w), 1)};
    return {max_int((int)((int64_t)image_w * h / image_h), 1), h};
}

static float corner_aligned_step(int from, int to)
{
    return to > 1 ? (float)(from - 1) / (float)(to - 1) : 0;
}

Picture picture_fit(Source source, int w, int h, bool letter_box)
{
    Content content = letter_box ? letterbox_content(source.w, source.h, w, h) : Content{w, h};
    int left = (w - content.w) / 2, top = (h - content.h) / 2;
    return {1,
            {{source, left, top, left + content.w, top + content.h, 0, corner_aligned_step(source.w, content.w), 0,
              corner_aligned_step(source.h, content.h), 0, 1, 1, 0, 0, false}},
            {}};
}

Picture picture_centre(Source source, int w, int h)
{
    int short_side = min_int(source.w, source.h), side = max_int(w, h);
    Content content = {(int)((int64_t)source.w * side / short_side), (int)((int64_t)source.h * side / short_side)};
    float dx = corner_aligned_step(source.w, content.w), dy = corner_aligned_step(source.h, content.h);
    int left = (content.w - w) / 2, top = (content.h - h) / 2;
    return {1, {{source, 0, 0, w, h, (float)left * dx, dx, (float)top * dy, dy, 0, 1, 1, 0, 0, false}}, {}};
}

// As in Darknet, the margin is not rounded here although the content was placed on a whole pixel.
Box letterbox_undo(Box box, int image_w, int image_h, int w, int h)
{
    Content content = letterbox_content(image_w, image_h, w, h);
    float x_scale = (float)w / (float)content.w, y_scale = (float)h / (float)content.h;
    return {(box.x - 0.5f) * x_scale + 0.5f, (box.y - 0.5f) * y_scale + 0.5f, box.w * x_scale, box.h * y_scale};
}
