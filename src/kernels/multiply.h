// Products of a tensor and factors that repeat along each axis on which there is just one.
#pragma once

#include "plan/elementwise.h"

HD Vec repeated_load(const Tensor &t, Place at)
{
    size_t pixel = pixel_index(t, t.n > 1 ? at.n : 0, t.h > 1 ? at.y : 0, t.w > 1 ? at.x : 0);
    return t.c > 1 ? vec_load(t, element(t, pixel, at.c)) : vec_splat(scalar_load(t, element(t, pixel, 0)));
}

// in[0] times the factors in[1], or without an in[0] just those.
HD Vec product_op(const Operands &o, const NoArgs &, Place at)
{
    Vec x = o.in[0].data ? vec_load(o.in[0], element(o.in[0], at.pixel, at.c)) : vec_splat(1);
    Vec factors = repeated_load(o.in[1], at);
    FOR_LANES(i) x.v[i] *= factors.v[i];
    return x;
}

// The result has one channel: the sum over a pixel's channels of in[0] times in[1].
HD Vec pixel_dot(const Operands &o, const NoArgs &, Place at)
{
    const Tensor &a = o.in[0], &b = o.in[1];
    float sum = 0;
    for (int c = 0; c < a.c; c += LANES) {
        Vec x = vec_load(a, element(a, at.pixel, c)), y = vec_load(b, element(b, at.pixel, c));
        FOR_LANES(i) sum += c + i < a.c ? x.v[i] * y.v[i] : 0;
    }
    return {{sum}};
}

void product_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void pixel_dot_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
