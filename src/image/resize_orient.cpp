#include "image/resize_orient.h"

#include <string.h>

#include "base/arena.h"

// One axis of a reduction, in a unit that makes the pixels before and after whole lengths. The sums are then exact, so
// reducing and mirroring commute.
struct Lengths {
    int64_t before, after;
};

// The pixels [first, last] that one reduced pixel covers, and how much it covers of each.
struct Footprint {
    int first, last;
    uint32_t of_first, of_inner, of_last;
};

static Footprint footprint(Lengths pixel, int index)
{
    int64_t start = index * pixel.after, end = start + pixel.after;
    int first = (int)(start / pixel.before), last = (int)((end - 1) / pixel.before);
    if (first == last) return {first, last, (uint32_t)pixel.after, 0, 0};
    return {first, last, (uint32_t)((first + 1) * pixel.before - start), (uint32_t)pixel.before,
            (uint32_t)(end - last * pixel.before)};
}

static uint32_t covered(Footprint f, int index)
{
    return index == f.first ? f.of_first : index == f.last ? f.of_last : f.of_inner;
}

static void sum_rows(const Image *image, Footprint rows, uint32_t *__restrict sums)
{
    size_t length = (size_t)image->w * image->c;
    memset(sums, 0, length * sizeof *sums);
    for (int y = rows.first; y <= rows.last; y++) {
        const uint8_t *row = image->pixels + y * length;
        uint16_t weight = (uint16_t)covered(rows, y);  // no more than IMAGE_MAX_SIDE; narrow products are faster
        for (size_t i = 0; i < length; i++) sums[i] += (uint32_t)weight * row[i];
    }
}

template <int CHANNELS>
static void average_columns(const uint32_t *sums, const Footprint *columns, int w, double scale, uint8_t *row)
{
    for (int x = 0; x < w; x++) {
        int64_t total[CHANNELS] = {};
        for (int i = columns[x].first; i <= columns[x].last; i++)
            for (int c = 0; c < CHANNELS; c++) total[c] += (int64_t)covered(columns[x], i) * sums[i * CHANNELS + c];
        for (int c = 0; c < CHANNELS; c++) {
            int halves = (int)((double)total[c] * (2 * scale));
            row[x * CHANNELS + c] = (uint8_t)((halves + 1) / 2);
        }
    }
}

bool image_reduce(Image *image, int full_w, int full_h, int shrink, int w, int h, Error *err)
{
    if (w * shrink == full_w && h * shrink == full_h) return true;
    Arena arena = {};
    uint32_t *sums = ARENA_NEW(&arena, uint32_t, (size_t)image->w * image->c, err);
    Footprint *columns = ARENA_NEW(&arena, Footprint, w, err);
    Image reduced;
    bool ok = sums && columns && image_allocate(w, h, image->c, &reduced, err);
    if (ok) {
        for (int x = 0; x < w; x++) columns[x] = footprint({(int64_t)w * shrink, full_w}, x);
        auto average = image->c == 1 ? average_columns<1> : average_columns<3>;
        for (int y = 0; y < h; y++) {
            sum_rows(image, footprint({(int64_t)h * shrink, full_h}, y), sums);
            average(sums, columns, w, 1 / ((double)full_w * full_h), reduced.pixels + (size_t)y * w * image->c);
        }
        image_free(image);
        *image = reduced;
    }
    arena_free(&arena);
    return ok;
}

bool image_apply_orientation(Image *image, int orientation, Error *err)
{
    if (orientation == 1) return true;
    bool swap = orientation_swaps_sides(orientation);
    Image upright;
    if (!image_allocate(swap ? image->h : image->w, swap ? image->w : image->h, image->c, &upright, err)) return false;

    // Where the upright image's top left corner is stored, and the steps from there along the stored axes.
    bool at_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    bool at_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    ptrdiff_t pixel = image->c, row = pixel * image->w;
    const uint8_t *corner = image->pixels + (at_right ? row - pixel : 0) + (at_bottom ? (image->h - 1) * row : 0);
    ptrdiff_t across = at_right ? -pixel : pixel, down = at_bottom ? -row : row;
    ptrdiff_t x_step = swap ? down : across, y_step = swap ? across : down;

    uint8_t *to = upright.pixels;
    for (int y = 0; y < upright.h; y++)
        for (int x = 0; x < upright.w; x++)
            for (int c = 0; c < pixel; c++) *to++ = corner[y * y_step + x * x_step + c];
    image_free(image);
    *image = upright;
    return true;
}
