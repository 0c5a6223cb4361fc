// The maths of [softmax] and [cost]. Their inputs are flat and in fp32.
#pragma once

#include <float.h>

#include "heads/prediction.h"

struct SoftmaxParts {
    int length;  // of each of the consecutive parts that have a softmax of their own
    float inverse_temperature;
};

enum { SOFTMAX_TOP, SOFTMAX_FACTOR, SOFTMAX_TOTALS };

// The result has a pixel per part: its largest input, and the inverse of its sum of exponentials.
HD Vec softmax_totals(const Operands &o, const SoftmaxParts &parts, Place at)
{
    const float *x = (const float *)o.in[0].data + element(o.in[0], at.n, at.x * parts.length);
    float top = x[0], sum = 0;
    for (int i = 1; i < parts.length; i++) top = max_float(top, x[i]);
    for (int i = 0; i < parts.length; i++) sum += expf((x[i] - top) * parts.inverse_temperature);
    return {{top, 1 / sum}};
}

// in[1] is those totals.
HD Vec softmax_output(const Operands &o, const SoftmaxParts &parts, Place at)
{
    Vec x = vec_load(o.in[0], element(o.in[0], at.n, at.c));
    FOR_LANES(i)
    {
        int part = min_int(at.c + i, o.c - 1) / parts.length;
        const float *totals = (const float *)o.in[1].data + element(o.in[1], at.n, 0, part, 0);
        x.v[i] = expf((x.v[i] - totals[SOFTMAX_TOP]) * parts.inverse_temperature) * totals[SOFTMAX_FACTOR];
    }
    return x;
}

// A prediction is one class's score, and its anchor the class.
struct ClassLoss {
    Grid grid;
    bool logarithmic;  // the logged loss is the cross-entropy, not the sum of squares
    float scale;
    float own_target, other_target;  // of an image's class and of each other; 1 and 0 without label smoothing
};

// The gradient is target - score for both layers.
HD LossSums class_loss(const Operands &o, const ClassLoss &loss, Prediction s)
{
    GroundTruths gt_boxes = gt_boxes_of(o, s.image);
    float share = 0;
    for (const GroundTruth *t = gt_boxes.begin; t < gt_boxes.end; t++)
        share += t->class_id == s.anchor ? t->box.w * t->box.h : 0;
    float score = *pred_input(o, s), target = share * loss.own_target + (1 - share) * loss.other_target,
          error = target - score;
    *pred_gradient(o, s) = loss.scale * head_loss_scale(o) * error;
    float logged = !loss.logarithmic ? error * error : target > 0 ? -target * logf(max_float(FLT_MIN, score)) : 0;
    return {{logged}, share * score, share};
}

void softmax_totals_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void softmax_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void class_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
