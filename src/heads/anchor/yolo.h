// The maths of [yolo]. Its gradient is a set of rules on the head's outputs, not the derivative of the logged loss.
#pragma once

#include <float.h>

#include "heads/anchor/iou_loss_darknet.h"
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

// Null for a layer that is neither [yolo] nor [Gaussian_yolo].
const Yolo *yolo_of(const struct Layer *l);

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

// ---------------------------------------------------------------- the loss

// 1, unless counters_per_class makes rare classes count for more.
HD float yolo_class_weight(const Operands &o, int c)
{
    return o.in[HEAD_TABLE].data ? scalar_load(o.in[HEAD_TABLE], c) : 1;
}

// A prediction that is hit twice keeps both classes.
HD void yolo_class_gradient(const Operands &o, const Yolo &y, const Prediction &s, int c)
{
    const float *input = pred_input(o, s);
    float *delta = pred_gradient(o, s) + PRED_CLASSES;
    float p = yolo_class(y, input, c), off = y.label_smooth_eps / 2, weight = yolo_class_weight(o, c);
    if (delta[c] != 0) {
        delta[c] = weight * (1 - off - p);
    } else if (y.focal_loss) {
        float focus = (1 - p) * (1 - p - 2 * p * logf(max_float(p, FLT_MIN))) / 2;
        for (int k = 0; k < y.grid.classes; k++) delta[k] = focus * ((float)(k == c) - yolo_class(y, input, k));
    } else {
        for (int k = 0; k < y.grid.classes; k++) delta[k] = off - yolo_class(y, input, k);
        delta[c] = (1 - off - p) * (o.in[HEAD_TABLE].data ? weight * y.cls_normalizer : 1);
    }
}

HD float yolo_size_target(const Yolo &y, float ratio_to_anchor)
{
    return y.new_coords ? sqrtf(ratio_to_anchor / 4) : logf(ratio_to_anchor);
}

// Per entry of the box, how far the head's output is from the one that would give the ground truth.
HD void yolo_box_errors(const Operands &o, const Yolo &y, const Prediction &s, const float *input, Box gt,
                        float errors[4])
{
    Anchor anchor = y.anchors[y.anchor_mask[s.anchor]];
    float targets[4] = {gt.x * (float)o.w - (float)s.column, gt.y * (float)o.h - (float)s.row,
                        yolo_size_target(y, gt.w / anchor.w), yolo_size_target(y, gt.h / anchor.h)};
    UNROLL for (int k = 0; k < 4; k++) errors[k] = targets[k] - yolo_entry(y, input[k], k);
}

// Per entry of the box, what raises the measure of `iou_loss`.
HD void yolo_box_moves(const Yolo &y, const float *input, Box box, Box gt, float moves[4])
{
    Box d = darknet_iou_gradient(y.iou_loss, box, gt);
    moves[PRED_X] = d.x;
    moves[PRED_Y] = d.y;
    moves[PRED_W] = y.new_coords ? d.w : d.w * expf(input[PRED_W]);
    moves[PRED_H] = y.new_coords ? d.h : d.h * expf(input[PRED_H]);
}

HD float yolo_bounded(const Yolo &y, float delta)
{
    return isfinite(delta) ? clamp_float(delta, -y.max_delta, y.max_delta) : 0;
}

HD void yolo_box_gradient(const Operands &o, const Yolo &y, const Prediction &s, Box box, const GroundTruth &gt,
                          float delta[4])
{
    const Box &t = gt.box;
    float weight = y.iou_normalizer * yolo_class_weight(o, gt_class(o, gt)), way[4];
    if (y.mse) {
        yolo_box_errors(o, y, s, pred_input(o, s), t, way);
        UNROLL for (int k = 0; k < 4; k++) delta[k] += weight * (2 - t.w * t.h) * way[k];
    } else {
        yolo_box_moves(y, pred_input(o, s), box, t, way);
        UNROLL for (int k = 0; k < 4; k++) delta[k] += yolo_bounded(y, weight * way[k]);
    }
}

// The anchor, of all heads', that a box of this size fits best.
HD int yolo_best_anchor(const Yolo &y, Box size)
{
    int best = 0;
    float best_iou = 0;
    for (int a = 0; a < y.anchor_count; a++) {
        float iou = box_iou({0, 0, y.anchors[a].w, y.anchors[a].h}, size);
        if (iou > best_iou) best = a, best_iou = iou;
    }
    return best;
}

HD bool within_ratio(float a, float b, float ratio)
{
    return a < ratio * b && b < ratio * a;
}

HD bool yolo_anchor_takes(const Yolo &y, int anchor, Box gt)
{
    Box size = {0, 0, gt.w, gt.h}, own = {0, 0, y.anchors[anchor].w, y.anchors[anchor].h};
    if (y.anchor_ratio > 1 && within_ratio(own.w, size.w, y.anchor_ratio) &&
        within_ratio(own.h, size.h, y.anchor_ratio))
        return true;
    return (y.iou_thresh < 1 && box_iou_of_kind(y.iou_thresh_kind, own, size) > y.iou_thresh) ||
           yolo_best_anchor(y, size) == anchor;
}

HD bool yolo_names_a_class(const Yolo &y, const float *input)
{
    for (int c = 0; c < y.grid.classes; c++)
        if (yolo_class(y, input, c) > 0.25f) return true;
    return false;
}

// For a box that fits a ground truth better than `truth_thresh`: applies the class rule, and returns the objectness
// gradient.
HD float yolo_take_match(const Operands &o, const Yolo &y, const Prediction &s, Match match, float objectness)
{
    int c = gt_class(o, *match.gt);
    float target = y.objectness_smooth ? match.iou * match.iou : 1;
    yolo_class_gradient(o, y, s, c);
    if (y.objectness_smooth)
        pred_gradient(o, s)[PRED_CLASSES + c] = yolo_class_weight(o, c) * (target - yolo_class(y, pred_input(o, s), c));
    return y.obj_normalizer * (target - objectness);
}

// The rules for any prediction, by how well its box fits some ground truth. Returns whether they touched the classes.
HD bool yolo_objectness_gradient(const Operands &o, const Yolo &y, const Prediction &s, Box box, float objectness,
                                 float *delta)
{
    const float *input = pred_input(o, s);
    Match match = best_match(gt_boxes_of(o, s.image), box);
    delta[PRED_OBJECT] = -y.obj_normalizer * objectness;
    if (match.iou > y.ignore_thresh && yolo_names_a_class(y, input))
        delta[PRED_OBJECT] = y.objectness_smooth ? y.obj_normalizer * (match.iou - objectness) : 0;
    if (!match.gt || !(match.iou > y.truth_thresh)) return false;

    delta[PRED_OBJECT] = yolo_take_match(o, y, s, match, objectness);
    yolo_box_gradient(o, y, s, box, *match.gt, delta);
    return true;
}

// A prediction with several ground truths moves toward their mean box: this many, as far as their classes tell them
// apart.
HD float yolo_box_count(const Operands &o, const Yolo &y, const Prediction &s)
{
    int classes = 0;
    for (int c = 0; c < y.grid.classes; c++) classes += pred_gradient(o, s)[PRED_CLASSES + c] > 0;
    return (float)max_int(classes, 1);
}

HD LossSums yolo_loss(const Operands &o, const Yolo &y, Prediction s)
{
    Box box = yolo_box(o, y, s, pred_input(o, s));
    float objectness = yolo_entry(y, pred_input(o, s)[PRED_OBJECT], PRED_OBJECT), delta[PRED_CLASSES] = {};
    bool has_classes = yolo_objectness_gradient(o, y, s, box, objectness, delta);

    LossSums sums = {};
    GroundTruths gt_boxes = gt_boxes_of(o, s.image);
    for (const GroundTruth *t = gt_boxes.begin; t < gt_boxes.end; t++) {
        if (!pred_holds_center(o, s, t->box) || !yolo_anchor_takes(y, y.anchor_mask[s.anchor], t->box)) continue;
        yolo_box_gradient(o, y, s, box, *t, delta);
        yolo_class_gradient(o, y, s, gt_class(o, *t));
        if (!y.objectness_smooth || delta[PRED_OBJECT] == 0)
            delta[PRED_OBJECT] = yolo_class_weight(o, gt_class(o, *t)) * y.obj_normalizer * (1 - objectness);
        has_classes = true;
        float iou = box_iou(box, t->box);
        loss_sums_add(&sums,
                      {0, 0, iou, 1 - (y.iou_loss == IOU_GIOU ? box_iou_of_kind(IOU_GIOU, box, t->box) : iou), 1});
    }
    if (has_classes && y.iou_thresh < 1 && delta[PRED_OBJECT] != 0) {
        float count = yolo_box_count(o, y, s);
        UNROLL for (int k = 0; k < 4; k++) delta[k] /= count;
    }
    pred_store_gradient(o, s, y.grid, delta, has_classes, y.delta_normalizer, &sums);
    return sums;
}

void yolo_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void yolo_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void yolo_decode_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
