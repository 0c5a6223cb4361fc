#include "conv/fused_cpu.h"

#include <string.h>

#include <algorithm>

#include "conv/output_block.h"
#include "conv/winograd.h"

// It does not depend on the number of images, so neither do the results nor the packed weights.
enum Method { DIRECT, WINOGRAD, DEPTHWISE };

static Method method_of(const Convolution &v)
{
    return v.groups > 1 ? DEPTHWISE : winograd_suits_packed(v) ? WINOGRAD : DIRECT;
}

static int panel_count(const Convolution &v)
{
    return (int)ceil_div(v.out_stride, PANEL_FILTERS);
}

static size_t panel_floats(const Convolution &v)
{
    return (size_t)PANEL_FILTERS * (method_of(v) == WINOGRAD ? WINOGRAD_POINTS : v.size * v.size) * v.channels;
}

bool fused_cpu_suits(const Hardware &hardware, const Convolution &v)
{
    bool dense = v.groups == 1 && v.channels == v.in_stride;
    bool depthwise = v.groups > 1 && v.channels == 1 && v.filters == 1 && v.in_stride >= PANEL_FILTERS;
    return hardware.backend == BACKEND_CPU && (dense || depthwise) && v.dilation == 1 && v.stride_x == v.stride_y &&
           v.border == v.size / 2;
}

// ---------------------------------------------------------------- dividing the output

// AVX-512 multiplies two panels at once.
constexpr int FILTER_UNIT = 2 * PANEL_FILTERS;

// The size of `parts` equal parts, in whole units.
static int part_size(int total, int64_t parts, int unit)
{
    return (int)round_up(ceil_div(total, parts), unit);
}

static int64_t block_count(const Convolution &v, const OutputBlock &b)
{
    return v.n * ceil_div(v.out_h, b.rows) * ceil_div(v.out_w, b.columns) * ceil_div(v.out_stride, b.filters);
}

// A block's weights and sums should stay in the second-level cache, and it needs enough pixels to repay reading the
// weights. Winograd's method reads four times as many, and transforms the input anew for each part of the filters.
static OutputBlock cache_block(const Convolution &v, Method method, int unit)
{
    constexpr int WEIGHT_FLOATS = 64 << 10, SUM_FLOATS = 16 << 10, MIN_PIXELS = 192, MAX_COLUMNS = 512;
    constexpr int WINOGRAD_FILTERS = 128, WINOGRAD_PIXELS = 1024;
    int fewest = method == DEPTHWISE ? v.out_stride : method == WINOGRAD ? WINOGRAD_FILTERS : FILTER_UNIT;
    int filters = max_int((int)(WEIGHT_FLOATS / panel_floats(v)) * PANEL_FILTERS / FILTER_UNIT * FILTER_UNIT, fewest);
    OutputBlock b = {};
    b.filters = part_size(v.out_stride, ceil_div(v.out_stride, filters), PANEL_FILTERS);
    b.columns = part_size(v.out_w, ceil_div(v.out_w, MAX_COLUMNS), unit);
    int pixels = method == WINOGRAD ? WINOGRAD_PIXELS : max_int(SUM_FLOATS / b.filters, MIN_PIXELS);
    b.rows = part_size(v.out_h, ceil_div(v.out_h, round_up(max_int(pixels / b.columns, 1), unit)), unit);
    return b;
}

// The shape of all blocks but those at the far edges. No sum depends on it, so it may depend on the threads.
static OutputBlock block_shape(const Convolution &v, int threads)
{
    constexpr int BLOCKS_PER_THREAD = 2, PIXELS_PER_FILTER = 4;
    Method method = method_of(v);
    int unit = method == WINOGRAD ? WINOGRAD_TILE : 2;
    OutputBlock b = cache_block(v, method, unit);
    while (threads > 1 && block_count(v, b) < (int64_t)BLOCKS_PER_THREAD * threads) {
        bool splits_filters = method != DEPTHWISE && b.filters > FILTER_UNIT;
        if (splits_filters && (b.rows == unit || b.rows * b.columns < PIXELS_PER_FILTER * b.filters))
            b.filters = part_size(b.filters, 2, FILTER_UNIT);
        else if (b.rows > unit)
            b.rows = part_size(b.rows, 2, unit);
        else
            break;
    }
    return b;
}

// Blocks of the same pixels follow each other.
static OutputBlock block_at(const Convolution &v, const OutputBlock &shape, int index, float *sums)
{
    auto next = [&](int total, int size, int *first) {
        int parts = (int)ceil_div(total, size);
        *first = index % parts * size;
        index /= parts;
        return min_int(size, total - *first);
    };
    OutputBlock b = {};
    b.filters = next(panel_count(v) * PANEL_FILTERS, shape.filters, &b.first_filter);
    b.columns = next(v.out_w, shape.columns, &b.left);
    b.rows = next(v.out_h, shape.rows, &b.top);
    b.image = index;
    b.sums = sums;
    return b;
}

// ---------------------------------------------------------------- a block

// The side of the input that some outputs read.
static int window_side(const Convolution &v, int outputs)
{
    return (outputs - 1) * v.stride_x + v.size;
}

// A worker has the sums of a block, and then this, for the method and after it for the epilogue.
static size_t spare_floats(const Convolution &v, const OutputBlock &b)
{
    size_t window = v.border ? (size_t)window_side(v, b.rows) * window_side(v, b.columns) * v.in_stride : 0;
    size_t floats = method_of(v) == WINOGRAD ? winograd_block_floats(v, b) : window;
    return round_up((int64_t)std::max(floats, block_finish_floats(b)), PANEL_FILTERS);
}

// The patches of a block. If they reach beyond the image, they lie in a copy of their window with zeros around it.
static PatchGrid block_patches(const Convolution &v, const float *x, const OutputBlock &b, float *copy)
{
    int top = b.top * v.stride_y - v.border, left = b.left * v.stride_x - v.border;
    int rows = window_side(v, b.rows), columns = window_side(v, b.columns);
    size_t pixel = v.in_stride;
    auto input = [&](int row, int column) { return x + (((size_t)b.image * v.in_h + row) * v.in_w + column) * pixel; };
    if (top >= 0 && left >= 0 && top + rows <= v.in_h && left + columns <= v.in_w)
        return {input(top, left), b.rows, b.columns, v.size, v.stride_x, v.in_stride, v.in_w * pixel};

    int before = max_int(-left, 0), inside = min_int(left + columns, v.in_w) - (left + before);
    for (int y = top; y < top + rows; y++) {
        float *row = copy + (size_t)(y - top) * columns * pixel;
        int copied = y >= 0 && y < v.in_h ? inside : 0;
        memset(row, 0, before * pixel * sizeof(float));
        if (copied) memcpy(row + before * pixel, input(y, left + before), copied * pixel * sizeof(float));
        memset(row + (before + copied) * pixel, 0, (columns - before - copied) * pixel * sizeof(float));
    }
    return {copy, b.rows, b.columns, v.size, v.stride_x, v.in_stride, columns * pixel};
}

static void sum_block(const Convolution &v, float *x, const float *weights, const OutputBlock &b, float *spare)
{
    Method method = method_of(v);
    if (method == WINOGRAD) return winograd_block(v, x, weights, b, spare);
    PatchGrid patches = block_patches(v, x, b, spare);
    if (method == DEPTHWISE) return depthwise_products(patches, weights, b.sums, b.filters);
    packed_gemm(patches, weights + b.first_filter / PANEL_FILTERS * panel_floats(v), b.filters, b.sums);
}

// ---------------------------------------------------------------- the steps

static Convolution geometry_of(const Step *step, bool depthwise)
{
    const Operands &o = step->operands;
    const EpilogueArgs &a = *(const EpilogueArgs *)step->args;
    const Tensor &x = o.in[EPILOGUE_X];
    Convolution v = {CONV_FORWARD, TYPE_F32,    o.n,    x.h,      x.w,      x.stride, o.h,       o.w, padded(o.c), 1,
                     x.stride,     padded(o.c), a.size, a.stride, a.stride, 1,        a.size / 2};
    if (depthwise) v.groups = o.c, v.channels = v.filters = 1;
    return v;
}

template <bool IS_DEPTHWISE>
static void fused_cpu(const Step *step, Pool *pool)
{
    const Operands &o = step->operands;
    Convolution v = geometry_of(step, IS_DEPTHWISE);
    OutputBlock shape = block_shape(v, pool_size(pool));
    size_t sum_floats = block_sum_floats(shape), worker_floats = sum_floats + spare_floats(v, shape);
    pool_for(pool, (int)block_count(v, shape), [&](int index, int worker) {
        float *sums = (float *)o.out[1].data + worker * worker_floats, *spare = sums + sum_floats;
        OutputBlock b = block_at(v, shape, index, sums);
        sum_block(v, (float *)o.in[EPILOGUE_X].data, (const float *)o.in[EPILOGUE_WEIGHTS].data, b, spare);
        block_finish(o, *(const EpilogueArgs *)step->args, b, spare);
    });
}

enum { PACK_RESULT, PACK_SCRATCH, PACK_DONE };  // out

static void pack_cpu(const Step *step, Pool *pool)
{
    const Convolution &v = *(const Convolution *)step->args;
    const Tensor *out = step->operands.out;
    float *weights = (float *)step->operands.in[0].data, *packed = (float *)out[PACK_RESULT].data;
    float *done = (float *)out[PACK_DONE].data;
    if (*done != 0) return;
    pool_for(pool, panel_count(v), [&](int panel, int worker) {
        int first = panel * PANEL_FILTERS;
        if (method_of(v) == WINOGRAD)
            winograd_pack(v, weights, first, packed, (float *)out[PACK_SCRATCH].data + worker * panel_floats(v));
        else
            pack_panel(packed + panel * panel_floats(v), weights + (size_t)first * conv_depth(v), v.filters - first,
                       conv_depth(v));
    });
    *done = 1;
}

// `floats` is a multiple of a panel's width, which keeps what follows on whole lines of the cache.
static Tensor packed_tensor(Plan *plan, size_t floats)
{
    Tensor t = plan_block(plan, BLOCK_PACKED_WEIGHTS, plan->packed_bytes / sizeof(float), floats, TYPE_F32);
    plan->packed_bytes += floats * sizeof(float);
    return t;
}

FusedCpu plan_fused_cpu(Plan *plan, const Convolution &v, Tensor weights)
{
    static const Kernel DENSE_ACTIVATE = {"fused convolution", fused_cpu<false>, nullptr, nullptr};
    static const Kernel DEPTHWISE_ACTIVATE = {"fused depthwise", fused_cpu<true>, nullptr, nullptr};
    static const Kernel PACK = {"pack weights", pack_cpu, nullptr, nullptr};
    int threads = plan->hardware.processors;
    OutputBlock shape = block_shape(v, threads);
    Tensor scratch = plan_bytes(plan, threads * (block_sum_floats(shape) + spare_floats(v, shape)) * sizeof(float));
    if (method_of(v) == DEPTHWISE) return {&DEPTHWISE_ACTIVATE, weights, scratch};

    Operands *o = &plan_step(plan, &PACK, &v, sizeof v)->operands;
    o->in[0] = weights;
    o->out[PACK_DONE] = packed_tensor(plan, PANEL_FILTERS);
    o->out[PACK_RESULT] = packed_tensor(plan, panel_count(v) * panel_floats(v));
    if (method_of(v) == WINOGRAD) o->out[PACK_SCRATCH] = plan_bytes(plan, threads * panel_floats(v) * sizeof(float));
    return {&DENSE_ACTIVATE, o->out[PACK_RESULT], scratch};
}
