#include "conv/pointwise.h"

#include "kernels/sum.h"

const Kernel POINTWISE_ACTIVATE = {"pointwise activate", nullptr, pointwise_activate_gpu, nullptr};

static bool is_plain_product(const Hardware &hardware, const Convolution &v)
{
    return conv_suits_mma(hardware, v) && conv_is_pointwise(v) && v.in_stride % LANES == 0;
}

static int parts_for(int resident_blocks, int splits, const EpilogueArgs &a, int pixel_squares)
{
    return clamp_int(resident_blocks / (splits * a.groups), 1,
                     (int)ceil_div(quad_count(a), pixel_squares * SQUARE_QUADS));
}

// ---------------------------------------------------------------- forward

static PointwiseTiling tiling_of(const Hardware &hardware, int channels, int filters, int splits, const EpilogueArgs &a)
{
    constexpr int STAGE_BYTES = POINTWISE_WARPS * SQUARE_BYTES, MIN_STAGES = 3, MAX_STAGES = 5;
    PointwiseTiling t = {(int)ceil_div(squares_in(filters), splits), 0, squares_in(channels), 0, 0, 0, 0};
    t.pixel_squares = POINTWISE_WARPS / t.filter_squares;
    t.splits = (int)ceil_div(squares_in(filters), t.filter_squares);
    int weight_bytes = t.filter_squares * t.channel_squares * SQUARE_BYTES;
    for (int blocks = POINTWISE_BLOCKS_PER_PROCESSOR; blocks > 0 && !t.stages; blocks--) {
        int stages = (shared_bytes_each(hardware, blocks) - weight_bytes) / STAGE_BYTES;
        if (stages < MIN_STAGES) continue;
        t.stages = min_int(stages, MAX_STAGES);
        t.shared_bytes = weight_bytes + t.stages * STAGE_BYTES;
        t.parts = parts_for(hardware.processors * blocks, t.splits, a, t.pixel_squares);
    }
    return t;
}

// Each split of the filters reads the input again, if only from the L2 cache.
PointwiseTiling pointwise_tiling(const Hardware &hardware, int channels, int filters, const EpilogueArgs &a)
{
    constexpr int MAX_FILTERS = 4 * SQUARE, MAX_SPLITS = 2;
    PointwiseTiling t = {};
    for (int splits = (int)ceil_div(filters, MAX_FILTERS); splits <= MAX_SPLITS && !t.stages; splits++)
        t = tiling_of(hardware, channels, filters, splits, a);
    return t;
}

static EpilogueArgs pixels_of(const Convolution &v, int mini_batches)
{
    EpilogueArgs a = {};
    a.groups = mini_batches;
    a.pixels = conv_pixels(v, mini_batches);
    return a;
}

// With more weights, the layer is bound by arithmetic, at which cuDNN is better.
bool pointwise_suits(const Hardware &hardware, const Convolution &v)
{
    constexpr size_t MAX_WEIGHTS = 32768;
    return is_plain_product(hardware, v) && conv_weight_count(v) <= MAX_WEIGHTS &&
           pointwise_tiling(hardware, v.channels, v.filters, pixels_of(v, 1)).stages;
}

Tensor plan_pointwise(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches)
{
    static const Kernel KERNEL = {"pointwise", nullptr, pointwise_moments_gpu, nullptr};
    EpilogueArgs a = pixels_of(v, mini_batches);
    int parts = pointwise_tiling(plan->hardware, v.channels, v.filters, a).parts;
    Tensor moments = conv_moments(plan, t.y, mini_batches, parts);
    Step *step = plan_step(plan, &KERNEL, &a, sizeof a);
    step->operands = {t.y.n, t.y.h, t.y.w, t.y.c, {t.x}, {t.y, moments}, {}, {}};
    step->operands.in[EPILOGUE_WEIGHTS] = t.w;
    step->flops = conv_flops(v, t);
    return moments;
}

// ---------------------------------------------------------------- backward

// A tile is as large as the threads that compute the gradient of x can cover with a quad each, if that fits.
static PointwiseGradientTiling gradient_tiling(const Hardware &hardware, const Convolution &v, const EpilogueArgs &a)
{
    constexpr int MAX_SQUARES = POINTWISE_WARPS * SQUARES_PER_WARP;
    constexpr int MAX_SPLITS = 2;  // each computes that gradient again
    PointwiseGradientTiling t = {};
    int full_tile = EPILOGUE_THREADS / (v.filters / LANES) / SQUARE_QUADS, channels = squares_in(v.channels);
    if (!full_tile) return t;
    t.filter_squares = squares_in(v.filters);
    t.splits = (int)ceil_div(channels, MAX_SQUARES / t.filter_squares);
    if (t.splits > MAX_SPLITS) return t;
    t.channel_squares = (int)ceil_div(channels, t.splits);
    t.pixel_squares = min_int(full_tile, POINTWISE_WARPS);
    while (t.pixel_squares && gradient_shared_bytes(t) > hardware.shared_bytes) t.pixel_squares--;
    if (!t.pixel_squares) return t;
    t.teams = clamp_int(POINTWISE_WARPS / (t.filter_squares * t.channel_squares), 1, t.pixel_squares);
    t.parts = parts_for(hardware.processors, t.splits, a, t.pixel_squares);
    for (int i = 0; i < MAX_SQUARES; i++) {
        int row = i / t.channel_squares, team = row / t.filter_squares;
        t.squares[i] = {team < t.teams ? team : NO_TEAM, row % t.filter_squares, i % t.channel_squares};
    }
    return t;
}

bool pointwise_gradient_suits(const Hardware &hardware, const Convolution &v)
{
    return is_plain_product(hardware, v) && gradient_tiling(hardware, v, pixels_of(v, 1)).pixel_squares;
}

void plan_pointwise_gradient(Plan *plan, const Convolution &v, const EpilogueArgs &a, const Operands &o,
                             const ConvTensors &t, const ConvTensors &gradients)
{
    static const Kernel KERNEL = {"pointwise gradients", nullptr, pointwise_gradient_gpu, nullptr};
    PointwiseGradient args = {a, gradient_tiling(plan->hardware, v, a)};
    args.tiling.looks_ahead = o.terms.count == 1 && !any_pooled(o) && o.terms.item[0].tensor.type == v.type &&
                              gradient_shared_bytes(args.tiling) + LOOKAHEAD_BYTES <= plan->hardware.shared_bytes;
    Tensor shares = conv_shares(plan, gradients.w, a.groups * args.tiling.parts * args.tiling.teams);
    Step *step = plan_step(plan, &KERNEL, &args, sizeof args);
    step->operands = o;
    step->operands.in[EPILOGUE_INPUT] = t.x;
    step->operands.in[EPILOGUE_WEIGHTS] = t.w;
    step->operands.out[0] = gradients.x;
    step->operands.out[1] = shares;
    step->in_place = true;
    step->overwritten = EPILOGUE_INPUT;
    step->flops = 2 * conv_flops(v, t);
    plan_sum_of_shares(plan, shares, gradients.w);
}
