// Convolutions with one filter per channel. They move memory and hardly compute, so plain elementwise ops do. The
// weights are [tap][channel], and the operands are those of any Convolution.
#pragma once

#include "plan/convolution.h"
#include "plan/elementwise.h"

HD void vec_multiply_add(Vec *sum, const Vec &a, const Vec &b)
{
    FOR_LANES(i) sum->v[i] += a.v[i] * b.v[i];
}

HD Vec tap_weights(const Tensor &w, const Convolution &v, int ky, int kx, int c)
{
    return vec_load(w, (size_t)(ky * v.size + kx) * v.in_stride + c);
}

// What a tap of an output pixel reads.
HD Vec tap_input(const Tensor &x, const Convolution &v, int n, int out_y, int out_x, int ky, int kx, int c)
{
    int in_y = out_y * v.stride_y + ky * v.dilation - v.border, in_x = out_x * v.stride_x + kx * v.dilation - v.border;
    return in_y >= 0 && in_y < x.h && in_x >= 0 && in_x < x.w ? vec_load(x, element(x, n, in_y, in_x, c)) : Vec{};
}

HD Vec depthwise_forward(const Operands &o, const Convolution &v, Place at)
{
    Vec sum = {};
    for (int ky = 0; ky < v.size; ky++)
        for (int kx = 0; kx < v.size; kx++)
            vec_multiply_add(&sum, tap_input(o.in[0], v, at.n, at.y, at.x, ky, kx, at.c),
                             tap_weights(o.in[1], v, ky, kx, at.c));
    return sum;
}

HD Vec depthwise_data_gradient(const Operands &o, const Convolution &v, Place at)
{
    const Tensor &dy = o.in[1];
    Vec sum = {};
    for (int ky = 0; ky < v.size; ky++) {
        int y = conv_reader(v, at.y, ky, v.stride_y, dy.h);
        for (int kx = 0; y >= 0 && kx < v.size; kx++) {
            int x = conv_reader(v, at.x, kx, v.stride_x, dy.w);
            if (x >= 0)
                vec_multiply_add(&sum, vec_load(dy, element(dy, at.n, y, x, at.c)),
                                 tap_weights(o.in[0], v, ky, kx, at.c));
        }
    }
    return sum;
}

// The result is [output row of the batch][ky][kx][channel]: each row's share of the weight gradient.
HD Vec depthwise_weight_gradient(const Operands &o, const Convolution &v, Place at)
{
    const Tensor &dy = o.in[1];
    int n = at.n / dy.h, y = at.n % dy.h;
    Vec sum = {};
    for (int x = 0; x < dy.w; x++)
        vec_multiply_add(&sum, vec_load(dy, element(dy, n, y, x, at.c)),
                         tap_input(o.in[0], v, n, y, x, at.y, at.x, at.c));
    return sum;
}

void depthwise_forward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void depthwise_data_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void depthwise_weight_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
