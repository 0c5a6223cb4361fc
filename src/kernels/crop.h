// The maths of [crop]. in[1] is the MicroBatch.
#pragma once

#include "base/random.h"
#include "kernels/micro_batch.h"
#include "plan/elementwise.h"

struct Crop {
    bool flips;
    bool adjusts;  // takes [0, 1] to [-1, 1]
    int layer;
    int mini_batch;  // in training, the images that share a random window; else 0, for the centre
    int spare_y, spare_x;
};

struct CropWindow {
    int top, left;
    bool flipped;
};

HD CropWindow crop_window(const Operands &o, const Crop &crop, int n)
{
    if (!crop.mini_batch) return {crop.spare_y / 2, crop.spare_x / 2, false};
    const MicroBatch &micro_batch = *(const MicroBatch *)o.in[1].data;
    Random random = random_fork(
        random_start(micro_batch.seed, RANDOM_DROPOUT, micro_batch.seen + n - n % crop.mini_batch), crop.layer);
    int top = random_int(&random, 0, crop.spare_y), left = random_int(&random, 0, crop.spare_x);
    return {top, left, crop.flips && random_coin(&random)};
}

HD Vec crop_forward(const Operands &o, const Crop &crop, Place at)
{
    const Tensor &in = o.in[0];
    CropWindow window = crop_window(o, crop, at.n);
    int x = window.left + (window.flipped ? o.w - 1 - at.x : at.x);
    Vec v = vec_load(in, element(in, at.n, window.top + at.y, x, at.c));
    FOR_LANES(i) v.v[i] = crop.adjusts ? 2 * v.v[i] - 1 : v.v[i];
    return v;
}

// in[0] is the output's gradient.
HD Vec crop_backward(const Operands &o, const Crop &crop, Place at)
{
    const Tensor &dy = o.in[0];
    CropWindow window = crop_window(o, crop, at.n);
    int y = at.y - window.top, x = at.x - window.left;
    if (y < 0 || y >= dy.h || x < 0 || x >= dy.w) return {};
    Vec g = vec_load(dy, element(dy, at.n, y, window.flipped ? dy.w - 1 - x : x, at.c));
    return vec_scaled(g, crop.adjusts ? 2 : 1);
}

void crop_forward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void crop_backward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
