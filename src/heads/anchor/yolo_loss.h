// The loss of [yolo]. Its gradient is a set of rules on the head's outputs, not the derivative of the logged loss.
#pragma once

#include "heads/anchor/iou_loss_darknet.h"
#include "heads/anchor/yolo_decode.h"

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
        float box_loss = 1 - (y.iou_loss == IOU_GIOU ? box_iou_of_kind(IOU_GIOU, box, t->box) : iou);
        loss_sums_add(&sums, {{0, 0, box_loss}, iou, 1});
    }
    if (has_classes && y.iou_thresh < 1 && delta[PRED_OBJECT] != 0) {
        float count = yolo_box_count(o, y, s);
        UNROLL for (int k = 0; k < 4; k++) delta[k] /= count;
    }
    pred_store_gradient(o, s, y.grid, delta, has_classes, y.delta_normalizer, &sums);
    return sums;
}

void yolo_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
