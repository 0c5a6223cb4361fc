#include "data/tile_sampler.h"

#include <algorithm>

#include "base/text.h"

int64_t dataset_epoch_size(const Dataset *dataset, TileSize size)
{
    int64_t count = 0;
    for (const Sample *s = dataset->samples; s != dataset->samples + dataset->count; s++)
        count += tile_cell_count(size, s->w, s->h);
    return count;
}

bool tile_sampler_open(TileSampler *sampler, const Dataset *dataset, TileSize size, Arena *arena, Error *err)
{
    if (dataset_epoch_size(dataset, size) > INT32_MAX)
        return fail(err, "%s: its images have more than %d tiles; raise `tile`", text_show(dataset->list).text,
                    INT32_MAX);
    int *first = ARENA_NEW(arena, int, dataset->count + 1, err);
    for (int i = 0; first && i < dataset->count; i++)
        first[i + 1] = first[i] + tile_cell_count(size, dataset->samples[i].w, dataset->samples[i].h);
    *sampler = {dataset, size, first};
    return first != nullptr;
}

TileDraw tile_draw(const TileSampler *sampler, int cell, Random *random)
{
    const int *first = sampler->first;
    int number = (int)(std::upper_bound(first, first + sampler->dataset->count, cell) - first) - 1;
    const Sample *s = &sampler->dataset->samples[number];
    auto [columns, rows] = tile_cells(sampler->size, s->w, s->h);
    int column = (cell - first[number]) % columns, row = (cell - first[number]) / columns;
    float w = 1 / (float)columns, h = 1 / (float)rows, reach = 0.5f;
    Box place = {((float)column + 0.5f) * w, ((float)row + 0.5f) * h, w, h};
    bool empty = true;
    sample_visit_labels(s, box_edges(place), [&](int) { empty = false; });
    if (empty && s->gt_count > 0 && random_coin(random)) {
        place = s->gt_boxes[random_int(random, 0, s->gt_count - 1)].box;
        reach = 0.25f;  // a mosaic shows about half of a window's side
    }
    float x = place.x + w * random_float(random, -reach, reach), y = place.y + h * random_float(random, -reach, reach);
    return {number, {x * (float)s->w, y * (float)s->h}};
}

// Another size has nearly the same shape and cuts, but for their rounding. This is added at each side of a crop.
static float crop_slack(const Augmentation *a)
{
    return a->random > 0 ? 0.15f : 0;
}

constexpr float CROP_BORDER = 2;  // pixels, for interpolation

PixelRange tile_crop(const Augmentation *a, const MosaicPatch *t)
{
    float w = (float)(t->right - t->left), h = (float)(t->bottom - t->top), half = 0.5f + crop_slack(a);
    float x = t->x0 + (t->dx * (w - 1) + t->x_down * (h - 1)) / 2 + 0.5f;
    float y = t->y0 + (t->dy * (h - 1) + t->y_across * (w - 1)) / 2 + 0.5f;
    float across = (fabsf(t->dx) * w + fabsf(t->x_down) * h) * half + CROP_BORDER;
    float down = (fabsf(t->dy) * h + fabsf(t->y_across) * w) * half + CROP_BORDER;
    int left = clamp_int((int64_t)(x - across), 0, t->source.w - 1);
    int top = clamp_int((int64_t)(y - down), 0, t->source.h - 1);
    return {left, top, clamp_int((int64_t)(x + across) + 1, left + 1, t->source.w),
            clamp_int((int64_t)(y + down) + 1, top + 1, t->source.h)};
}

// The patches of a mosaic share one window's area, and a blended sample has two windows. Rotated, a patch of a x b
// needs up to (a + b)^2 / 2, which for a mosaic that is cut at a fifth adds up to 2.36 times the area.
size_t tile_crop_limit(const Augmentation *a)
{
    double widening = (2 * a->jitter + fmax(a->resize, 1 / a->resize)) * fmax(a->zoom, 1) * (1 + 2 * crop_slack(a));
    double side = (tile_widest(a->tile) + 2) * widening + 4 * (CROP_BORDER + 1);
    return (size_t)(side * side * (a->mixup || a->mosaic_mixup > 0 ? 2 : 1) * (a->rotate > 0 ? 2.5 : 1));
}
