// The maths of [yolo]: its output and its decoding. yolo_loss.h has its loss.
#pragma once

#include <float.h>

#include "heads/prediction.h"

struct Yolo {
    Grid grid;
    int anchor_count;             // of all heads
    Anchor anchors[MAX_ANCHORS];  // in the step's arguments as fractions of the input, in the layer's state as pixels
    uint8_t anchor_mask[MAX_ANCHORS];  // the anchor of each prediction of a cell
    float scale_x_y;
    bool new_coords;  // the input has been through a logistic already, and sizes are squares, not exponentials

    bool mse;
    IouKind iou_loss, iou_thresh_kind;
    float ignore_thresh, truth_thresh, iou_thresh;
    float iou_normalizer, obj_normalizer, cls_normalizer, delta_normalizer, max_delta;
    float label_smooth_eps;
    float uc_normalizer;  // of [Gaussian_yolo]
    bool objectness_smooth, focal_loss;

    bool exact_loss, adjacent_cells;  // see yolo_exact_loss.h
    float anchor_ratio;               // an anchor also takes the boxes whose sides are within this factor of its own
};

// The head's output for entry k of a prediction.
HD float yolo_entry(const Yolo &y, float input, int k)
{
    if (k == PRED_W || k == PRED_H) return input;
    float squashed = y.new_coords ? input : logistic(input);
    return k < PRED_W ? y.scale_x_y * squashed - (y.scale_x_y - 1) / 2 : squashed;
}

HD Vec yolo_output(const Operands &o, const Yolo &y, Place at)
{
    Vec v = vec_load(o.in[HEAD_INPUT], element(o.in[HEAD_INPUT], at.pixel, at.c));
    FOR_LANES(i) v.v[i] = yolo_entry(y, v.v[i], (at.c + i) % (PRED_CLASSES + y.grid.classes));
    return v;
}

HD float yolo_class(const Yolo &y, const float *input, int c)
{
    return yolo_entry(y, input[PRED_CLASSES + c], PRED_CLASSES);
}

HD float yolo_size(const Yolo &y, float entry)
{
    return y.new_coords ? 4 * entry * entry : expf(entry);
}

// `input` is the prediction's x, y, w and h.
HD Box yolo_box(const Operands &o, const Yolo &y, const Prediction &s, const float *input)
{
    Anchor anchor = y.anchors[y.anchor_mask[s.anchor]];
    return {((float)s.column + yolo_entry(y, input[PRED_X], PRED_X)) / (float)o.w,
            ((float)s.row + yolo_entry(y, input[PRED_Y], PRED_Y)) / (float)o.h, yolo_size(y, input[PRED_W]) * anchor.w,
            yolo_size(y, input[PRED_H]) * anchor.h};
}

HD void yolo_decode(const Operands &o, const Yolo &y, Prediction s)
{
    const float *input = pred_input(o, s);
    float objectness = yolo_entry(y, input[PRED_OBJECT], PRED_OBJECT), threshold = head_micro_batch(o).threshold;
    if (!(objectness > threshold)) return;
    float *scores = candidate_add(o, y.grid, s, yolo_box(o, y, s, input), objectness);
    for (int c = 0; c < y.grid.classes; c++) scores[c] = thresholded(objectness * yolo_class(y, input, c), threshold);
}

void yolo_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void yolo_decode_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
