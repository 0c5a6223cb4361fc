#include "data/random_crop.h"

#include "data/mosaic.h"

#include "image/image.h"

// How far the canvas's centre lies from the scaled image's. An image that is too small stays in the middle.
static float draw_offset(float length, int side, Random *random)
{
    float slack = max_float(0, length - (float)side) / 2;
    return random_float(random, -slack, slack);
}

// The image is scaled and rotated to lie under the whole canvas, and shows in `region`.
static MosaicPatch draw_crop(const Augmentation *a, Random random, Source source, int w, int h, PixelRange region)
{
    const Cropping &c = a->cropping;
    float aspect = random_scale(&random, c.aspect), width = (float)source.w, height = (float)source.h;
    float side = (float)min_int(w, h);
    float covered = min_float(height * (side / (float)h), width * aspect * (side / (float)w));  // of that side
    float scale_y = (float)random_int(&random, c.minimum, c.maximum) / covered, scale_x = scale_y * aspect;
    float offset_x = draw_offset(width * scale_x, w, &random), offset_y = draw_offset(height * scale_y, h, &random);
    float angle = random_float(&random, -c.angle, c.angle) * (PI / 180), cosine = cosf(angle), sine = sinf(angle);
    float mirror = a->flip && random_coin(&random) ? -1 : 1;
    float upend = a->flip_vertical && random_coin(&random) ? -1 : 1;

    MosaicPatch t = {};
    t.source = source;
    t.left = region.left, t.top = region.top, t.right = region.right, t.bottom = region.bottom;
    t.averages = a->interpolation == INTERPOLATION_AREA;
    t.dx = mirror * cosine / scale_x;
    t.dy = upend * cosine / scale_y;
    t.x_down = -upend * sine / scale_x;
    t.y_across = mirror * sine / scale_y;
    // From the canvas's centre to the patch's corner.
    float across = (float)region.left - (float)(w - 1) / 2, down = (float)region.top - (float)(h - 1) / 2;
    t.x0 = (width - 1) / 2 + offset_x / scale_x + across * t.dx + down * t.x_down;
    t.y0 = (height - 1) / 2 + offset_y / scale_y + across * t.y_across + down * t.dy;
    augment_draw_color(a, &random, &t);
    return t;
}

static PixelRange draw_patch(Random *random, int w, int h)
{
    int patch_w = random_int(random, w * 3 / 10, w * 4 / 5), patch_h = random_int(random, h * 3 / 10, h * 4 / 5);
    int left = random_int(random, 0, w - patch_w), top = random_int(random, 0, h - patch_h);
    return {left, top, left + patch_w, top + patch_h};
}

// Returns whether the regions are blended. Otherwise an earlier one hides a later one.
static bool draw_regions(const Augmentation *a, Random *random, int count, int w, int h, PixelRange *regions)
{
    regions[0] = regions[1] = {0, 0, w, h};
    if (count == MIXUP_IMAGES && a->mixup && (!a->cutmix || random_coin(random))) return true;
    if (count == MIXUP_IMAGES) regions[0] = draw_patch(random, w, h);
    if (count != MOSAIC_IMAGES) return false;
    int x = mosaic_draw_cut(w, random), y = mosaic_draw_cut(h, random);
    for (int i = 0; i < count; i++) regions[i] = {i % 2 ? x : 0, i / 2 ? y : 0, i % 2 ? w : x, i / 2 ? h : y};
    return false;
}

int random_crop(const Augmentation *a, Random random, const LabelledSource *images, int image_count, int w, int h,
                InputTransform *transform, GroundTruth *gt_boxes)
{
    PixelRange regions[MOSAIC_IMAGES];
    *transform = {};
    transform->patch_count = image_count;
    Effects *effects = &transform->effects;
    effects->blended = draw_regions(a, &random, image_count, w, h, regions);
    if (a->blur && random_coin(&random)) effects->blur = a->blur == 1 ? BACKGROUND_BLUR : a->blur / 2;
    augment_draw_noise(a, &random, effects);
    float rest = 1;
    for (int i = 0; i < image_count; i++) {
        PixelRange r = regions[i];
        transform->patches[i] = draw_crop(a, random_fork(random, i), images[i].source, w, h, r);
        float area = (float)(r.right - r.left) * (float)(r.bottom - r.top) / ((float)w * (float)h);
        float share = i == image_count - 1 ? rest : effects->blended ? 0.5f : area;
        gt_boxes[i] = {{0.5f, 0.5f, share, 1}, images[i].gt_boxes[0].class_id};
        rest -= share;
    }
    return image_count;
}
