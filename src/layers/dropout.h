// Dropout. The mask is a function of the seed and of the image's place in the run, so the backward pass draws it again
// instead of storing it.
#pragma once

#include "base/random.h"
#include "layers/pass.h"
#include "plan/formula.h"

struct Dropout {
    float probability;
    int layer;
};

// in[0] is the input or the output's gradient, and in[1] the Pass.
HD Vec dropout_formula(const Operands &o, const Dropout &d, Place at)
{
    const Pass &pass = *(const Pass *)o.in[1].data;
    Random image = random_fork(random_start(pass.seed, RANDOM_DROPOUT, pass.seen + at.n), d.layer);
    Random random = random_fork(image, ((uint64_t)at.y * o.w + at.x) * o.c + at.c);
    Vec x = vec_load(o.in[0], element(o.in[0], at.pixel, at.c));
    FOR_LANES(i) x.v[i] = random_float(&random, 0, 1) < d.probability ? 0 : x.v[i] / (1 - d.probability);
    return x;
}

void dropout_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
