#include "conv/stem.h"

const Kernel STEM_ACTIVATE = {"stem", nullptr, stem_activate_gpu, nullptr};

// cuDNN's tiles are made for more channels, and it is several times off its floor here.
bool stem_suits(const Hardware &hardware, const Convolution &v)
{
    return conv_suits_mma(hardware, v) && v.in_stride == STEM_CHANNELS && v.filters <= 3 * STEM_TILE &&
           v.size == STEM_SIZE && v.border == 1 && v.out_h % 2 == 0 && v.out_w % 2 == 0;
}

static StemSums add_pass(Plan *plan, const Kernel *kernel, const EpilogueArgs &a, Operands o, int rows)
{
    o.out[0] = plan_tensor(plan, a.groups * 2 * a.parts, {1, 1, o.c}, TYPE_F32);
    o.out[1] = plan_tensor(plan, a.groups * a.parts, {1, rows, PATCH_SLOTS}, TYPE_F32);
    plan_step(plan, kernel, &a, sizeof a)->operands = o;
    return {o.out[0], o.out[1]};
}

StemSums plan_stem_moments(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches)
{
    static const Kernel KERNEL = {"stem sums", nullptr, stem_moments_gpu, nullptr};
    EpilogueArgs a = {};
    a.groups = mini_batches;
    a.pixels = conv_pixels(v, mini_batches);
    a.parts = max_int(plan->hardware.processors * EPILOGUE_BLOCKS_PER_PROCESSOR / mini_batches, 1);
    a.stride = v.stride_x;
    Operands o = {t.y.n, t.y.h, t.y.w, t.y.c, {t.x}, {}, {}, {}};
    o.in[EPILOGUE_WEIGHTS] = t.w;
    return add_pass(plan, &KERNEL, a, o, padded(o.c) + 1);
}

StemSums plan_stem_gradient_sums(Plan *plan, EpilogueArgs args, const Operands &o)
{
    static const Kernel KERNEL = {"stem gradient sums", nullptr, stem_gradient_sums_gpu, nullptr};
    int resident = plan->hardware.processors * stem_gradient_blocks(o.c, any_pooled(o));
    args.parts = max_int(resident / (args.groups * (int)ceil_div(o.c, STEM_TILE)), 1);
    return add_pass(plan, &KERNEL, args, o, padded(o.c));
}

void plan_stem_weight_gradient(Plan *plan, const EpilogueArgs &args, Operands o, StemSums forward, StemSums backward,
                               Tensor gradient)
{
    static const Kernel KERNEL = {"stem weight gradient", nullptr, stem_weight_gradient_gpu, nullptr};
    o.in[STEM_GRADIENT_PRODUCTS] = backward.products;
    o.in[STEM_X_PRODUCTS] = forward.products;
    o.terms = {};
    o.out[0] = gradient;
    plan_step(plan, &KERNEL, &args, sizeof args)->operands = o;
}
