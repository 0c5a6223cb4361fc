// The three activations that work across a pixel's channels: y = u(x) / (1e-4 + sum of u), with u a ReLU, the
// exponential, or the exponential of x less the pixel's largest value. They are rare, and so written for brevity.
#pragma once

#include "kernels/activation.h"
#include "plan/elementwise.h"

constexpr float CHANNEL_NORM_EPSILON = 1e-4f;

struct ChannelNorm {
    float offset, inverse_total;
    int largest;  // the channel that gave the offset, or -1
};

HD Curve channel_weight(Activation a, float x)
{
    if (a == ACT_NORMALIZE) return {max_float(x, 0), x > 0 ? 1.f : 0.f};
    return {expf(x), expf(x)};
}

HD ChannelNorm channel_norm_at(Activation a, const Tensor &x, size_t pixel)
{
    ChannelNorm norm = {0, 0, -1};
    for (int c = 0; a == ACT_NORMALIZE_SOFTMAX_MAX && c < x.c; c++) {
        float value = scalar_load(x, element(x, pixel, c));
        if (c == 0 || value > norm.offset) norm = {value, 0, c};
    }
    float total = CHANNEL_NORM_EPSILON;
    for (int c = 0; c < x.c; c++) total += channel_weight(a, scalar_load(x, element(x, pixel, c)) - norm.offset).value;
    norm.inverse_total = 1 / total;
    return norm;
}

HD Vec channel_norm(const Operands &o, const Activation &a, Place at)
{
    ChannelNorm norm = channel_norm_at(a, o.in[0], at.pixel);
    Vec y = vec_load(o.in[0], element(o.in[0], at.pixel, at.c));
    FOR_LANES(i) y.v[i] = channel_weight(a, y.v[i] - norm.offset).value * norm.inverse_total;
    return y;
}

// in[0] is the gradient of y, and in[1] is x.
HD Vec channel_norm_gradient(const Operands &o, const Activation &a, Place at)
{
    const Tensor &dy = o.in[0], &x = o.in[1];
    ChannelNorm norm = channel_norm_at(a, x, at.pixel);
    float along_y = 0;
    for (int c = 0; c < x.c; c++)
        along_y += scalar_load(dy, element(dy, at.pixel, c)) * norm.inverse_total *
                   channel_weight(a, scalar_load(x, element(x, at.pixel, c)) - norm.offset).value;
    Vec own = vec_load(x, element(x, at.pixel, at.c)), g = vec_load(dy, element(dy, at.pixel, at.c));
    FOR_LANES(i)
    {
        float through_offset = at.c + i == norm.largest ? CHANNEL_NORM_EPSILON * along_y : 0;
        g.v[i] = (channel_weight(a, own.v[i] - norm.offset).slope * (g.v[i] - along_y) - through_offset) *
                 norm.inverse_total;
    }
    return g;
}

void channel_norm_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void channel_norm_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
