// The patches of [local]: for each image one pixel, whose channels are [output position][channel][ky][kx].
#pragma once

#include "plan/convolution.h"
#include "plan/elementwise.h"

HD float patch_value(const Tensor &x, const Convolution &v, int n, int index)
{
    int taps = v.size * v.size, tap = index % taps, c = index / taps % x.c, position = index / taps / x.c;
    int in_y = position / v.out_w * v.stride_y + tap / v.size - v.border;
    int in_x = position % v.out_w * v.stride_x + tap % v.size - v.border;
    return in_y >= 0 && in_y < x.h && in_x >= 0 && in_x < x.w ? scalar_load(x, element(x, n, in_y, in_x, c)) : 0;
}

HD Vec patches_forward(const Operands &o, const Convolution &v, Place at)
{
    Vec values;
    FOR_LANES(i) values.v[i] = patch_value(o.in[0], v, at.n, min_int(at.c + i, o.c - 1));
    return values;
}

// in[0] is the patches' gradient.
HD Vec patches_backward(const Operands &o, const Convolution &v, Place at)
{
    const Tensor &g = o.in[0];
    int taps = v.size * v.size;
    Vec sum = {};
    for (int tap = 0; tap < taps; tap++) {
        int y = conv_reader(v, at.y, tap / v.size, v.stride_y, v.out_h);
        int x = conv_reader(v, at.x, tap % v.size, v.stride_x, v.out_w);
        if (y < 0 || x < 0) continue;
        int first = (y * v.out_w + x) * o.c;
        FOR_LANES(i) sum.v[i] += scalar_load(g, element(g, at.n, (first + min_int(at.c + i, o.c - 1)) * taps + tap));
    }
    return sum;
}

void patches_forward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void patches_backward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
