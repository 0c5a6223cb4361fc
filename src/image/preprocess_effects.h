// The preprocessing that few cfgs ask for: rotated images, blur and noise. Each step is an elementwise op
// with a place per pixel, which stores its colour in out[0].
#pragma once

#include "base/random.h"
#include "image/preprocess.h"
#include "plan/elementwise.h"

// Image i has ground truths [first_gt[i], first_gt[i + 1]).
struct PreprocessOperands {
    Tensor transforms, first_gt, gt_boxes;
};

// Appends the steps that render `input`. Without any needs that is PREPROCESS alone.
void plan_preprocess(Plan *plan, PreprocessNeeds needs, const PreprocessOperands *from, Tensor input);

// in. The last two are fp32: the rendered inputs, and those blurred along their rows.
enum { EFFECT_TRANSFORMS, EFFECT_FIRST_GT, EFFECT_GT_BOXES, EFFECT_CANVAS, EFFECT_ROWS };

HD const InputTransform &transform_at(const Operands &o, Place at)
{
    return ((const InputTransform *)o.in[EFFECT_TRANSFORMS].data)[at.n];
}

HD Color canvas_color(const Tensor &canvas, int n, int v, int u)
{
    const float *pixel = (const float *)canvas.data + element(canvas, n, v, u, 0);
    return {pixel[0], pixel[1], pixel[2]};
}

// Mirrored about the outermost pixels.
HD int reflected(int position, int size)
{
    position = position < 0 ? -position : position;
    return position < size ? position : max_int(2 * (size - 1) - position, 0);
}

// Along the row, or `down` the column. The deviation is the one that OpenCV derives from the radius.
HD Color blurred(const Tensor &canvas, Place at, int radius, bool down)
{
    float deviation = 0.3f * (float)radius + 0.5f, falloff = -0.5f / (deviation * deviation), total = 0;
    Color sum = {};
    for (int k = -radius; k <= radius; k++) {
        Color c = down ? canvas_color(canvas, at.n, reflected(at.y + k, canvas.h), at.x)
                       : canvas_color(canvas, at.n, at.y, reflected(at.x + k, canvas.w));
        float weight = quick_exp(falloff * (float)(k * k));
        sum = {sum.r + weight * c.r, sum.g + weight * c.g, sum.b + weight * c.b};
        total += weight;
    }
    return {sum.r / total, sum.g / total, sum.b / total};
}

HD bool is_in_a_box(const Operands &o, Place at)
{
    const int *first = (const int *)o.in[EFFECT_FIRST_GT].data;
    float x = ((float)at.x + 0.5f) / (float)o.w, y = ((float)at.y + 0.5f) / (float)o.h;
    for (int i = first[at.n]; i < first[at.n + 1]; i++) {
        Box box = ((const GroundTruth *)o.in[EFFECT_GT_BOXES].data)[i].box;
        if (2 * fabsf(x - box.x) <= box.w && 2 * fabsf(y - box.y) <= box.h) return true;
    }
    return false;
}

// By Box and Muller's method.
HD float with_noise(float value, float deviation, Random *random)
{
    float size = sqrtf(-2 * logf(1 - random_float(random, 0, 1)));
    return clamp_float(value + deviation * size * cosf(random_float(random, -PI, PI)), 0, 1);
}

HD Vec preprocess_general_op(const Operands &o, const NoArgs &, Place at)
{
    color_store(o.out[0], at.n, at.y, at.x,
                transform_color(transform_at(o, at), o.out[0].c, at.x, at.y, SAMPLING_GENERAL));
    return {};
}

HD Vec blur_rows_op(const Operands &o, const NoArgs &, Place at)
{
    if (int radius = transform_at(o, at).effects.blur)
        color_store(o.out[0], at.n, at.y, at.x, blurred(o.in[EFFECT_CANVAS], at, radius, false));
    return {};
}

// Completes the blur, and adds the noise.
HD Vec blur_and_noise_op(const Operands &o, const NoArgs &, Place at)
{
    Effects effects = transform_at(o, at).effects;
    bool sharp = effects.blur == 0 || (effects.spares_boxes && is_in_a_box(o, at));
    Color c = sharp ? canvas_color(o.in[EFFECT_CANVAS], at.n, at.y, at.x)
                    : blurred(o.in[EFFECT_ROWS], at, effects.blur, true);
    if (effects.noise > 0) {
        Random random = random_fork({effects.seed}, (uint64_t)at.y * o.w + at.x);
        c.r = with_noise(c.r, effects.noise, &random);
        if (o.out[0].c == 3) {
            c.g = with_noise(c.g, effects.noise, &random);
            c.b = with_noise(c.b, effects.noise, &random);
        }
    }
    color_store(o.out[0], at.n, at.y, at.x, c);
    return {};
}

void preprocess_general_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void blur_rows_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void blur_and_noise_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
