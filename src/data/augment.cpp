// The two axes are treated alike and apart. A mirrored image is mirrored first, so that all else is blind to it.
#include "data/augment.h"

#include "data/label_map.h"
#include "data/mosaic.h"

constexpr int X = 0, Y = 1;
static_assert(MOSAIC_PAIR_IMAGES <= MAX_PATCHES);

// What `resize` takes off one side of the window, as a fraction of the image.
static float draw_zoom(float resize, Random *random)
{
    if (resize == 1 || resize <= 0) return 0;
    float inverse = (1 - 1 / resize) / 2;
    return resize > 1 ? random_float(random, (1 - resize) / 2, inverse) : random_float(random, inverse, 0);
}

// How far one side of the window moves inward, in whole pixels.
static float draw_inset(float jitter, float zoom, float length, Random *random)
{
    int reach = (int)min_float(jitter * length, 1 << 24);
    return (float)random_int(random, -reach, reach) + truncf(zoom * length);
}

// Makes the image `factor` times larger. The window then lies anywhere within the old one, or around it.
static void zoom_window(WindowAxis *axis, float factor, Random *random)
{
    float size = axis->size / factor;
    axis->start += random_float(random, 0, axis->size - size);
    axis->size = size;
}

// Jitter would shear an oriented box. So the window gets this ratio of width to height, and keeps its centre and area.
static void reshape_window(WindowAxis axes[2], float aspect)
{
    float stretch = sqrtf(aspect * axes[Y].size / axes[X].size);
    for (int i = X; i <= Y; i++) {
        float size = i == X ? axes[i].size * stretch : axes[i].size / stretch;
        axes[i].start += (axes[i].size - size) / 2;
        axes[i].size = size;
    }
}

static void draw_window(const Augmentation *a, Random *random, TileSize image, int w, int h, WindowAxis axes[2])
{
    const float lengths[] = {(float)image.w, (float)image.h};
    const int sides[] = {w, h};
    float near_zoom = draw_zoom(a->resize, random), far_zoom = draw_zoom(a->resize, random);
    for (int i = X; i <= Y; i++) {
        float length = lengths[i], letterboxed = lengths[1 - i] * (float)sides[i] / (float)sides[1 - i];
        float margin = a->letter_box ? roundf(max_float(0, letterboxed - length) / 2) : 0;
        float near = draw_inset(a->jitter, near_zoom, length, random) - margin;
        float far = draw_inset(a->jitter, far_zoom, length, random) - margin;
        float size = max_float(1, length - near - far);  // with much jitter the sides can cross
        bool mirrored = (i == X ? a->flip : a->flip_vertical) && random_coin(random);
        axes[i] = {length, mirrored ? length - near - size : near, size, mirrored, sides[i], 0, 0, sides[i]};
    }
    if (a->oriented) reshape_window(axes, (float)w / (float)h);
    if (a->zoom == 0) return;
    float factor = powf(a->zoom, random_float(random, -1, 1));
    for (int i = X; i <= Y; i++) zoom_window(&axes[i], factor, random);
}

// The window was drawn for a tile. This moves it about the whole image, so that what shows of it has that centre, as
// far as the image reaches.
static void center_window(WindowAxis *axis, float length, float center)
{
    if (length == axis->length) return;
    float scale = axis->size / (float)axis->side, shown = (float)(axis->to - axis->from) * scale,
          spare = length - shown;
    float first = (axis->mirrored ? length - center : center) - shown / 2;
    axis->start =
        clamp_float(first, min_float(spare, 0), max_float(spare, 0)) - (float)(axis->from - axis->offset) * scale;
    axis->length = length;
}

// Pixels are squares whose edges meet the window's, as in OpenCV's resize: hence the two halves.
static void set_sampling(const WindowAxis *axis, float *first, float *step)
{
    float scale = axis->size / (float)axis->side;
    float center = axis->start + ((float)(axis->from - axis->offset) + 0.5f) * scale;
    *first = (axis->mirrored ? axis->length - center : center) - 0.5f;
    *step = axis->mirrored ? -scale : scale;
}

void augment_draw_color(const Augmentation *a, Random *random, MosaicPatch *patch)
{
    patch->hue = random_float(random, -a->hue, a->hue);
    patch->saturation = random_scale(random, a->saturation);
    patch->exposure = random_scale(random, a->exposure);
}

// Darknet fills with the mean colour if it has OpenCV, and otherwise with the edge pixels. The narrow margins of plain
// jitter train better the second way; wide ones would be all streaks.
static bool extends_edges(const Augmentation *a)
{
    return !a->letter_box && !a->mosaic && a->resize <= 1 && a->zoom == 0 && a->rotate == 0;
}

static MosaicPatch draw_patch(const Augmentation *a, Random *random, Source source, const WindowAxis axes[2])
{
    MosaicPatch patch = {};
    patch.source = source;
    patch.left = axes[X].from, patch.top = axes[Y].from, patch.right = axes[X].to, patch.bottom = axes[Y].to;
    patch.extends = extends_edges(a);
    patch.averages = a->interpolation == INTERPOLATION_AREA;
    if (a->letter_box && a->interpolation != INTERPOLATION_DARKNET)
        for (float &channel : patch.source.mean) channel = letterbox_fill(a->interpolation) / 255;
    set_sampling(&axes[X], &patch.x0, &patch.dx);
    set_sampling(&axes[Y], &patch.y0, &patch.dy);
    augment_draw_color(a, random, &patch);
    return patch;
}

static Rotation draw_rotation(float degrees, Random *random, MosaicPatch *t)
{
    if (degrees == 0) return {};
    float angle = random_float(random, -degrees, degrees) * (PI / 180), cosine = cosf(angle), sine = sinf(angle);
    float across = t->dx * (float)(t->right - t->left - 1) / 2, down = t->dy * (float)(t->bottom - t->top - 1) / 2;
    float x = t->x0 + across, y = t->y0 + down;
    t->x0 = x - cosine * across + sine * down;
    t->y0 = y - sine * across - cosine * down;
    t->x_down = -sine * t->dy;
    t->y_across = sine * t->dx;
    t->dx *= cosine;
    t->dy *= cosine;
    return {cosine, sine, {x + 0.5f, y + 0.5f}};
}

// The effect of shuffling the image's ground truths, moving the first `max_gt_boxes` and keeping at most `capacity`, in
// one pass without a copy: selection sampling chooses them, and an inside-out shuffle orders them.
static int place_gt_boxes(const Augmentation *a, const LabelledSource *image, const LabelMap *map, int capacity,
                          Random *random, GroundTruth *gt_boxes)
{
    int placed = 0, limit = a->max_gt_boxes;
    for (int i = 0; i < image->gt_count; i++) {
        int left = image->gt_count - i;
        if (left > limit && random_int(random, 0, left - 1) >= limit) continue;
        limit--;
        GroundTruth gt = image->gt_boxes[i];
        Polygon polygon = image->polygons ? image->polygons[i] : Polygon{};
        if (!(a->oriented ? label_map_oriented(map, &gt) : label_map_box(map, polygon, &gt.box))) continue;
        int place = random_int(random, 0, placed);
        if (place < placed && placed < capacity) gt_boxes[placed] = gt_boxes[place];
        if (place < capacity) gt_boxes[place] = gt;
        placed++;
    }
    return min_int(placed, capacity);
}

// A third of the samples stay sharp, a third keep only their boxes so, and the rest are blurred as far as their
// smallest box bears it.
static void draw_blur(int blur, Random *random, const GroundTruth *gt_boxes, int gt_count, int w, int h,
                      Effects *effects)
{
    int choice = random_int(random, 0, 2);
    if (blur == 0 || choice == 0) return;
    float smallest = (float)min_int(w, h);
    for (const GroundTruth *t = gt_boxes; t < gt_boxes + gt_count; t++)
        smallest = min_float(smallest, is_tilted(t->tilt) ? oriented_box(shape_of(*t), (float)w, (float)h).h
                                                          : min_float(t->box.w * (float)w, t->box.h * (float)h));
    int size = min_int(blur, (int)smallest / 8);
    effects->spares_boxes = choice == 1 || blur == 1 || size == 1;
    effects->blur = effects->spares_boxes ? BACKGROUND_BLUR : size / 2;
}

void augment_draw_noise(const Augmentation *a, Random *random, Effects *effects)
{
    effects->noise = random_coin(random) ? a->noise / 255 : 0;
    effects->seed = (uint32_t)random_bits(random);
}

int augment_max_images(const Augmentation *a)
{
    if (a->mosaic) return a->mosaic_mixup > 0 ? MOSAIC_PAIR_IMAGES : MOSAIC_IMAGES;
    return a->mixup || a->cutmix ? MIXUP_IMAGES : 1;
}

// Half the samples are mixed, in one of the ways that are switched on. Where mosaics have a share of their own, pairs
// get half of the rest.
static int draw_mixing(const Augmentation *a, Random *random)
{
    int pairings = a->mixup + a->cutmix;
    if (a->mosaic && a->mosaic_share > 0) {
        if (random_float(random, 0, 1) < a->mosaic_share) return MOSAIC_IMAGES;
        return pairings && random_coin(random) ? MIXUP_IMAGES : 1;
    }
    if (augment_max_images(a) == 1 || !random_coin(random)) return 1;
    return a->mosaic && (pairings == 0 || random_int(random, 0, pairings) == 0) ? MOSAIC_IMAGES : MIXUP_IMAGES;
}

int augment_draw_images(const Augmentation *a, Random *random)
{
    int count = draw_mixing(a, random);
    bool paired = count == MOSAIC_IMAGES && a->mosaic_mixup > 0 && random_float(random, 0, 1) < a->mosaic_mixup;
    return paired ? MOSAIC_PAIR_IMAGES : count;
}

int augment(const Augmentation *a, Random random, const LabelledSource *images, int image_count, int w, int h,
            InputTransform *transform, GroundTruth *gt_boxes)
{
    bool mosaic = image_count >= MOSAIC_IMAGES, bound = mosaic && a->mosaic_bound;
    int cut_x = 0, cut_y = 0, gt_count = 0;
    *transform = {};
    transform->patch_count = image_count;
    for (int i = 0; i < image_count; i++) {
        int quadrant = i % MOSAIC_IMAGES;
        if (quadrant == 0) cut_x = mosaic_draw_cut(w, &random), cut_y = mosaic_draw_cut(h, &random);
        Random own = random_fork(random, quadrant);  // so that no patch depends on the labels of another
        WindowAxis axes[2];
        Tiling tiling = tiling_of(images[i].tile, images[i].source.w, images[i].source.h);
        draw_window(a, &own, tiling.size, w, h, axes);
        if (mosaic) mosaic_place(&axes[X], &axes[Y], quadrant, cut_x, cut_y, &own);
        center_window(&axes[X], (float)tiling.w, images[i].center.x);
        center_window(&axes[Y], (float)tiling.h, images[i].center.y);
        transform->patches[i] = draw_patch(a, &own, images[i].source, axes);
        LabelMap map = {draw_rotation(a->rotate, &own, &transform->patches[i]), label_axis_map(&axes[X], bound),
                        label_axis_map(&axes[Y], bound), mosaic, a->min_visible};
        gt_count += place_gt_boxes(a, &images[i], &map, a->max_gt_boxes - gt_count, &own, gt_boxes + gt_count);
    }
    Random whole = random_fork(random, MOSAIC_IMAGES);
    transform->effects.blended = image_count == MIXUP_IMAGES || image_count == MOSAIC_PAIR_IMAGES;
    augment_draw_noise(a, &whole, &transform->effects);
    draw_blur(a->blur, &whole, gt_boxes, gt_count, w, h, &transform->effects);
    return gt_count;
}
