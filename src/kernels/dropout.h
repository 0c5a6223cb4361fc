// Dropout. The mask is a function of the seed and of the image's place in the run, so the backward pass draws it again
// instead of storing it.
#pragma once

#include "base/random.h"
#include "kernels/micro_batch.h"
#include "plan/elementwise.h"

struct Dropout {
    float probability;
    int layer;
};

HD Random dropout_random(const MicroBatch &micro_batch, const Dropout &d, int n)
{
    return random_fork(random_start(micro_batch.seed, RANDOM_DROPOUT, micro_batch.seen + n), d.layer);
}

// in[0] is the input or the output's gradient, and in[1] the MicroBatch.
HD Vec dropout_op(const Operands &o, const Dropout &d, Place at)
{
    Random image = dropout_random(*(const MicroBatch *)o.in[1].data, d, at.n);
    Random random = random_fork(image, ((uint64_t)at.y * o.w + at.x) * o.c + at.c);
    Vec x = vec_load(o.in[0], element(o.in[0], at.pixel, at.c));
    FOR_LANES(i) x.v[i] = random_float(&random, 0, 1) < d.probability ? 0 : x.v[i] / (1 - d.probability);
    return x;
}

// DropBlock. Each position of a plane fires with probability p / side^2, and a plane in which any fires loses one
// square. Both p and the side grow from 0 over this part of the run.
constexpr float DROPBLOCK_RAMP = 0.85f;

struct Dropblock {
    Dropout dropout;
    float size;  // the squares' final side
    int h, w, c;
    int iterations;
};

struct Hole {
    int top, left, side;
};

// What a plane loses; of side 0 if nothing.
HD Hole dropblock_hole(const MicroBatch &micro_batch, const Dropblock &d, int n, int c)
{
    float ramp = min_float(1, (float)micro_batch.iteration / (DROPBLOCK_RAMP * (float)d.iterations));
    int side = max_int(1, (int)min_float(ramp * d.size, (float)min_int(d.h, d.w)));
    float fires = ramp * d.dropout.probability / (float)(side * side);
    Random random = random_fork(dropout_random(micro_batch, d.dropout, n), c);
    if (random_float(&random, 0, 1) >= -expm1f((float)(d.h * d.w) * log1pf(-fires))) return {};
    int top = random_int(&random, 0, d.h - side);
    return {top, random_int(&random, 0, d.w - side), side};
}

// The result has a value per image: the inverse of the fraction that it keeps. in[1] is the MicroBatch.
HD Vec dropblock_factor(const Operands &o, const Dropblock &d, Place at)
{
    int64_t all = (int64_t)d.h * d.w * d.c, kept = all;
    for (int c = 0; c < d.c; c++) {
        int64_t side = dropblock_hole(*(const MicroBatch *)o.in[1].data, d, at.n, c).side;
        kept -= side * side;
    }
    return {{kept > 0 ? (float)all / (float)kept : 0}};
}

// As dropout_op; in[2] is those factors.
HD Vec dropblock_op(const Operands &o, const Dropblock &d, Place at)
{
    Vec x = vec_load(o.in[0], element(o.in[0], at.pixel, at.c));
    x = vec_scaled(x, scalar_load(o.in[2], element(o.in[2], at.n, 0)));
    FOR_LANES(i)
    {
        Hole s = dropblock_hole(*(const MicroBatch *)o.in[1].data, d, at.n, at.c + i);
        if (at.y >= s.top && at.y < s.top + s.side && at.x >= s.left && at.x < s.left + s.side) x.v[i] = 0;
    }
    return x;
}

void dropblock_factor_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void dropblock_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void dropout_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
