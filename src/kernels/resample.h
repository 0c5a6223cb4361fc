// Between two grids whose sides differ by a whole factor. Each elementwise op is the other's gradient.
#pragma once

#include "plan/elementwise.h"

// Each coarse pixel stands for the first `block` x `block` of its factor x factor fine pixels: all of them for
// [upsample], one for a [shortcut] between sizes.
struct Resample {
    int factor, block;
    float scale;
};

HD Vec resample_finer(const Operands &o, const Resample &r, Place at)
{
    const Tensor &in = o.in[0];
    int y = at.y / r.factor, x = at.x / r.factor;
    if (y >= in.h || x >= in.w || at.y % r.factor >= r.block || at.x % r.factor >= r.block) return {};
    return vec_scaled(vec_load(in, element(in, at.n, y, x, at.c)), r.scale);
}

HD Vec resample_coarser(const Operands &o, const Resample &r, Place at)
{
    const Tensor &in = o.in[0];
    Vec sum = {};
    for (int y = at.y * r.factor; y < min_int(at.y * r.factor + r.block, in.h); y++)
        for (int x = at.x * r.factor; x < min_int(at.x * r.factor + r.block, in.w); x++)
            vec_add(&sum, vec_load(in, element(in, at.n, y, x, at.c)));
    return vec_scaled(sum, r.scale);
}

void resample_finer_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void resample_coarser_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
