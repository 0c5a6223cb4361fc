// Convolution on the CPU as matrix products over patches. Each task lays out only its own tile of the patch matrix,
// which then stays in the cache. The tasks depend on the shape alone, so results do not change with the threads.
#include <string.h>

#include <algorithm>

#include "conv/conv.h"
#include "conv/gemm.h"
#include "conv/winograd.h"
#include "plan/vec.h"

constexpr int ENOUGH_TASKS = 16;
constexpr int TILE_FLOATS = 128 << 10;
constexpr int MIN_TILE_PIXELS = 256;  // fewer would spend too long repacking the weights

struct Range {
    int first, count;
};

static Range share(int total, int parts, int part)
{
    int first = (int)((int64_t)total * part / parts);
    return {first, (int)((int64_t)total * (part + 1) / parts) - first};
}

static int output_pixels(const Convolution &v)
{
    return v.n * v.out_h * v.out_w;
}

static int tile_pixels(int depth)
{
    return max_int(TILE_FLOATS / depth, MIN_TILE_PIXELS);
}

// How a pass is divided, beyond its groups.
struct Division {
    int pixel_parts;
    int other_parts;     // forward: of the filters. Data gradient: bands of an image. Weight gradient: of the taps.
    size_t tile_floats;  // each worker's scratch
};

// The rows of the output that read some rows of the input.
static Range rows_reading(const Convolution &v, Range rows)
{
    int reach = (v.size - 1) * v.dilation;
    int first = (int)ceil_div(max_int(rows.first + v.border - reach, 0), v.stride_y);
    int end = min_int((rows.first + rows.count - 1 + v.border) / v.stride_y + 1, v.out_h);
    return {first, max_int(end - first, 0)};
}

static Division divide(const Convolution &v)
{
    int pixels = output_pixels(v), depth = conv_depth(v), tile = tile_pixels(depth);
    int wanted = (int)ceil_div(ENOUGH_TASKS, v.groups);
    if (v.pass == CONV_FORWARD) {
        int tiles = (int)ceil_div(pixels, tile);
        return {tiles, clamp_int(min_int(wanted / 4 / tiles, v.filters / 64), 1, wanted), (size_t)tile * depth};
    }
    if (v.pass == CONV_DATA_GRADIENT) {
        int bands = clamp_int(min_int(wanted / v.n, v.out_h / 12), 1, wanted);
        return {v.n, bands, (size_t)max_int(tile, v.out_w) * depth};
    }
    int taps = v.size * v.size, tap_parts = clamp_int(depth / 256, 1, taps);
    int pixel_parts = clamp_int(min_int((int)ceil_div(wanted, tap_parts), pixels / (4 * MIN_TILE_PIXELS)), 1, wanted);
    return {pixel_parts, tap_parts, (size_t)tile * depth};
}

// Each worker's tile, then for the weight gradient the sums of all pixel parts but the first.
size_t conv_cpu_scratch(const Convolution &v, int threads)
{
    if ((double)v.n * v.out_h * v.out_w * v.out_stride > INT32_MAX) return 0;  // the plan is oversized, and never runs
    if (winograd_suits(v)) return winograd_scratch(v);
    Division d = divide(v);
    size_t sums = v.pass == CONV_WEIGHT_GRADIENT ? (d.pixel_parts - 1) * conv_weight_count(v) : 0;
    return (threads * d.tile_floats + sums) * sizeof(float);
}

struct ConvTask {
    const Convolution &v;
    Division division;
    float *x, *w, *y;  // at the task's group
    float *tile;
    int pixel_part, other_part;
};

// Calls visit(input offset or -1, patch offset, length) for some taps of some output pixels, in rows of `in_rows`. A
// row of taps that lies in one piece in the input is one visit.
template <typename Visit>
HD void walk_patches(const Convolution &v, Range pixels, Range taps, Range in_rows, Visit visit)
{
    int out_x = pixels.first % v.out_w, out_y = pixels.first / v.out_w % v.out_h, n = pixels.first / v.out_w / v.out_h;
    int first_ky = taps.first / v.size, first_kx = taps.first % v.size;
    bool adjacent = v.dilation == 1 && v.channels == v.in_stride;
    size_t patch = 0;
    for (int p = 0; p < pixels.count; p++) {
        int top = out_y * v.stride_y - v.border, left = out_x * v.stride_x - v.border;
        bool in_one_piece = adjacent && left >= 0 && left + v.size <= v.in_w;
        for (int remaining = taps.count, ky = first_ky, kx = first_kx; remaining > 0;) {
            int y = top + ky * v.dilation, x = left + kx * v.dilation;
            int run = in_one_piece ? min_int(v.size - kx, remaining) : 1, length = run * v.channels;
            bool inside = y >= in_rows.first && y < in_rows.first + in_rows.count && x >= 0 && x < v.in_w;
            visit(inside ? (((ptrdiff_t)n * v.in_h + y) * v.in_w + x) * v.in_stride : -1, patch, length);
            patch += length, remaining -= run, kx += run;
            if (kx == v.size) kx = 0, ky++;
        }
        if (++out_x < v.out_w) continue;
        out_x = 0;
        if (++out_y == v.out_h) out_y = 0, n++;
    }
}

static Matrix patches(const ConvTask &t, Range pixels, Range taps)
{
    const Convolution v = t.v;  // a copy, which the writes below cannot change
    if (conv_is_pointwise(v)) return {t.x + (size_t)pixels.first * v.in_stride, v.in_stride, false};
    walk_patches(v, pixels, taps, {0, v.in_h}, [x = t.x, tile = t.tile](ptrdiff_t from, size_t to, int length) {
        constexpr int PICTURE_ROW = 3 * LANES / 2;  // the first layer's, too short to be worth a call
        if (from < 0)
            memset(tile + to, 0, length * sizeof(float));
        else if (length == PICTURE_ROW)
            memcpy(tile + to, x + from, PICTURE_ROW * sizeof(float));
        else
            memcpy(tile + to, x + from, length * sizeof(float));
    });
    return {t.tile, taps.count * v.channels, false};
}

static HD void add_patches(const ConvTask &t, Range pixels, Range band)
{
    walk_patches(t.v, pixels, {0, t.v.size * t.v.size}, band, [&](ptrdiff_t to, size_t from, int length) {
        if (to < 0) return;
        for (int i = 0; i < length; i++) t.x[to + i] += t.tile[from + i];
    });
}

static void forward_task(const ConvTask &t)
{
    const Convolution &v = t.v;
    int depth = conv_depth(v);
    Range pixels = share(output_pixels(v), t.division.pixel_parts, t.pixel_part);
    Range filters = share(v.filters, t.division.other_parts, t.other_part);
    gemm(pixels.count, filters.count, depth, patches(t, pixels, {0, v.size * v.size}),
         {t.w + (size_t)filters.first * depth, depth, true}, t.y + (size_t)pixels.first * v.out_stride + filters.first,
         v.out_stride, false);
}

// A task owns a band of one image's input rows, and computes the patches of all output rows that reach into it.
static void data_gradient_task(const ConvTask &t)
{
    const Convolution &v = t.v;
    int depth = conv_depth(v);
    Range band = share(v.in_h, t.division.other_parts, t.other_part), rows = rows_reading(v, band);
    float *band_start = t.x + ((size_t)t.pixel_part * v.in_h + band.first) * v.in_w * v.in_stride;
    int first = (t.pixel_part * v.out_h + rows.first) * v.out_w, end = first + rows.count * v.out_w;
    Matrix w = {t.w, depth, false};
    if (conv_is_pointwise(v))
        return gemm(end - first, depth, v.filters, {t.y + (size_t)first * v.out_stride, v.out_stride, false}, w,
                    band_start, v.in_stride, false);

    for (int p = 0; p < band.count * v.in_w; p++)
        memset(band_start + (size_t)p * v.in_stride, 0, v.channels * sizeof(float));
    int tiles = (int)ceil_div(end - first, (int64_t)t.division.tile_floats / depth);
    for (int i = 0; i < tiles; i++) {
        Range pixels = share(end - first, tiles, i);
        pixels.first += first;
        gemm(pixels.count, depth, v.filters, {t.y + (size_t)pixels.first * v.out_stride, v.out_stride, false}, w,
             t.tile, depth, false);
        lanes_run<add_patches>(t, pixels, band);
    }
}

static void weight_gradient_task(const ConvTask &t)
{
    const Convolution &v = t.v;
    Range part = share(output_pixels(v), t.division.pixel_parts, t.pixel_part);
    Range taps = share(v.size * v.size, t.division.other_parts, t.other_part);
    int width = taps.count * v.channels,
        tiles = (int)ceil_div(part.count, min_int((int)(t.division.tile_floats / width), tile_pixels(width)));
    for (int i = 0; i < tiles; i++) {
        Range pixels = share(part.count, tiles, i);
        pixels.first += part.first;
        gemm(v.filters, width, pixels.count, {t.y + (size_t)pixels.first * v.out_stride, v.out_stride, true},
             patches(t, pixels, taps), t.w + (size_t)taps.first * v.channels, conv_depth(v), i > 0);
    }
}

static void add_parts(float *total, const float *parts, int part_count, size_t size, Pool *pool)
{
    constexpr size_t CHUNK = 32768;
    pool_for(pool, (int)ceil_div((int64_t)size, CHUNK), [&](int chunk, int) {
        size_t first = chunk * CHUNK, end = std::min(size, first + CHUNK);
        for (int part = 0; part < part_count; part++)
            for (size_t i = first; i < end; i++) total[i] += parts[part * size + i];
    });
}

void conv_cpu(const Step *step, Pool *pool)
{
    const Convolution &v = *(const Convolution *)step->args;
    ConvOperands o = conv_operands(step);
    if (winograd_suits(v)) return winograd_cpu(v, o, pool);
    Division d = divide(v);
    float *tiles = (float *)o.scratch, *sums = tiles + pool_size(pool) * d.tile_floats;
    size_t weight_count = conv_weight_count(v);
    if (conv_leaves_padding(v)) memset(step->operands.out[0].data, 0, tensor_bytes(step->operands.out[0]));

    pool_for(pool, v.groups * d.pixel_parts * d.other_parts, [&](int index, int worker) {
        int other_part = index % d.other_parts, pixel_part = index / d.other_parts % d.pixel_parts;
        size_t group = index / d.other_parts / d.pixel_parts;
        float *w = v.pass == CONV_WEIGHT_GRADIENT && pixel_part ? sums + (pixel_part - 1) * weight_count : (float *)o.w;
        ConvTask task = {v,
                         d,
                         (float *)o.x + group * v.channels,
                         w + group * v.filters * conv_depth(v),
                         (float *)o.y + group * v.filters,
                         tiles + worker * d.tile_floats,
                         pixel_part,
                         other_part};
        (v.pass == CONV_FORWARD         ? forward_task
         : v.pass == CONV_DATA_GRADIENT ? data_gradient_task
                                        : weight_gradient_task)(task);
    });
    if (v.pass == CONV_WEIGHT_GRADIENT && d.pixel_parts > 1)
        add_parts((float *)o.w, sums, d.pixel_parts - 1, weight_count, pool);
}
