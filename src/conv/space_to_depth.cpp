#include "conv/space_to_depth.h"

#include "conv/conv.h"

static const Kernel FOLD = {"space to depth", elementwise_cpu<space_to_depth_op>, space_to_depth_gpu, nullptr};
static const Kernel UNFOLD = {"depth to space", elementwise_cpu<depth_to_space_op>, depth_to_space_gpu, nullptr};

bool space_to_depth_suits(const Hardware &hardware, const Convolution &v, const Tensor &x)
{
    return hardware.backend == BACKEND_GPU && v.type != TYPE_F32 && x.c <= UNFOLDED_CHANNELS && v.groups == 1 &&
           v.size > 1 && v.stride_x == 2 && v.stride_y == 2 && v.dilation == 1;
}

// The zeros around the input are stored with it, unless the result is the usual 3 x 3 layer that narrow.h takes.
static Convolution folded_geometry(Convolution v)
{
    v.border = v.size == 6 && v.border == 2 && v.in_h % 2 == 0 && v.in_w % 2 == 0;
    v.size = (v.size + 1) / 2;
    v.in_h = v.out_h + v.size - 1 - 2 * v.border;
    v.in_w = v.out_w + v.size - 1 - 2 * v.border;
    v.in_stride = v.channels = FOLDED_CHANNELS;
    v.stride_x = v.stride_y = 1;
    return v;
}

static void add_fold(Plan *plan, Tensor from, int margin, Tensor to)
{
    Step *step = plan_step(plan, &FOLD, &margin, sizeof margin);
    step->operands.in[0] = from;
    step_yield(step, to);
}

Tensor plan_folded_input(Plan *plan, const Convolution &v, Tensor x)
{
    Convolution f = folded_geometry(v);
    Tensor folded = plan_tensor(plan, x.n, {f.in_h, f.in_w, FOLDED_CHANNELS}, x.type);
    add_fold(plan, x, v.border - 2 * f.border, folded);
    return folded;
}

// With a filter to an image.
static Tensor as_filters(Tensor weights, const Convolution &v)
{
    weights = tensor_as(weights, v.filters, {v.size, v.size, v.channels});
    weights.stride = v.channels;
    return weights;
}

Tensor plan_folded_convolution(Plan *plan, const Convolution &v, ConvTensors t, int mini_batches)
{
    Convolution f = folded_geometry(v);
    Tensor unfolded = as_filters(t.w, v);
    t.w = plan_tensor(plan, 1, {1, 1, clamp_int((int64_t)conv_weight_count(f), 1, INT32_MAX - LANES)}, t.w.type);
    if (v.pass == CONV_FORWARD) add_fold(plan, unfolded, 0, as_filters(t.w, f));
    Tensor moments = plan_convolution(plan, f, t, mini_batches);
    if (v.pass == CONV_FORWARD) {
        if (!failed(plan->err)) plan->steps[plan->step_count - 1].fresh_weights = true;
        return moments;
    }
    Step *step = plan_step(plan, &UNFOLD, nullptr, 0);
    step->operands = {v.filters, v.size, v.size, 1, {as_filters(t.w, f)}, {unfolded}, {}, {}};
    step->aside = true;
    return {};
}
