// [yolo] with `exact_loss`: the gradient is the derivative of the logged loss, as in YOLOv5 and its successors. That is
// the sum over all predictions of
//
//     obj_normalizer * entropy(objectness) + iou_normalizer * (1 - measure) + cls_normalizer * sum of entropy(class)
//
// where only a prediction that has a ground truth has the last two terms. A LossSums's two sums of squares take that
// loss.
#pragma once

#include "heads/anchor/iou_loss.h"
#include "heads/anchor/yolo_loss.h"

// Keeps logarithms and quotients finite where a logistic has been rounded to 0 or 1.
constexpr float MIN_PROBABILITY = 1e-20f;

// The cell with the box's centre, and with `adjacent_cells` the one beside it and the one above or below it that are
// nearer to that centre.
HD bool exact_cell_takes(const Operands &o, const Yolo &y, const Prediction &s, const Box &box)
{
    float across = box.x * (float)o.w, down = box.y * (float)o.h;
    bool in_column = min_int((int)across, o.w - 1) == s.column, in_row = min_int((int)down, o.h - 1) == s.row;
    if (!y.adjacent_cells || in_column == in_row) return in_column && in_row;
    return fabsf(in_row ? across - (float)s.column - 0.5f : down - (float)s.row - 0.5f) < 1;
}

// Of the ground truths that may have this prediction, the one that its box fits best; the first of equals.
HD Match exact_match(const Operands &o, const Yolo &y, const Prediction &s, Box box)
{
    Match best = {0, nullptr};
    GroundTruths gt_boxes = gt_boxes_of(o, s.image);
    for (const GroundTruth *t = gt_boxes.begin; t < gt_boxes.end; t++) {
        if (!exact_cell_takes(o, y, s, t->box) || !yolo_anchor_takes(y, y.anchor_mask[s.anchor], t->box)) continue;
        float iou = box_iou(box, t->box);
        if (!best.gt || iou > best.iou) best = {iou, t};
    }
    return best;
}

// Stores the gradient of entry k's binary cross-entropy times `weight`, and returns that loss.
HD float exact_bce_loss(const Operands &o, const Yolo &y, const Prediction &s, int k, float target, float weight)
{
    float p = yolo_entry(y, pred_input(o, s)[k], k), way = weight * (target - p);
    if (y.new_coords) way /= max_float(p * (1 - p), MIN_PROBABILITY);  // the layer before multiplies by that
    pred_gradient(o, s)[k] = way * y.delta_normalizer * head_loss_scale(o);
    float loss = -(1 - target) * logf(max_float(1 - p, MIN_PROBABILITY));
    return weight * (target > 0 ? loss - target * logf(max_float(p, MIN_PROBABILITY)) : loss);
}

// The derivative of the box's entry k, in cells, by the head's input. `size` is the box's along that axis.
HD float exact_box_slope(const Yolo &y, int k, float input, float size)
{
    if (k < PRED_W) return y.scale_x_y * (y.new_coords ? 1 : logistic_curve(input).slope);
    return !y.new_coords ? size : input != 0 ? 2 * size / input : 0;
}

// Stores the box's gradient, and returns 1 - measure.
HD float exact_box_loss(const Operands &o, const Yolo &y, const Prediction &s, Box box, Box gt, float weight)
{
    float w = (float)o.w, h = (float)o.h;
    Box cells = {box.x * w, box.y * h, box.w * w, box.h * h};
    Dual fit = iou_gradient(y.iou_loss, cells, {gt.x * w, gt.y * h, gt.w * w, gt.h * h});
    UNROLL for (int k = 0; k < 4; k++)
    {
        float way = weight * fit.by[k] * exact_box_slope(y, k, pred_input(o, s)[k], k % 2 ? cells.h : cells.w);
        pred_gradient(o, s)[k] = yolo_bounded(y, way) * y.delta_normalizer * head_loss_scale(o);
    }
    return 1 - fit.value;
}

HD LossSums yolo_exact_loss(const Operands &o, const Yolo &y, Prediction s)
{
    Box box = yolo_box(o, y, s, pred_input(o, s));
    Match match = exact_match(o, y, s, box);
    if (!match.gt) {
        if (y.ignore_thresh < 1 && best_match(gt_boxes_of(o, s.image), box).iou > y.ignore_thresh) return {};
        return {{0, exact_bce_loss(o, y, s, PRED_OBJECT, 0, y.obj_normalizer)}, 0, 0};
    }
    int own = gt_class(o, *match.gt);
    float weight = yolo_class_weight(o, own), off = y.label_smooth_eps / 2;
    float misfit = exact_box_loss(o, y, s, box, match.gt->box, weight * y.iou_normalizer);
    float entropy =
        exact_bce_loss(o, y, s, PRED_OBJECT, y.objectness_smooth ? match.iou : 1, weight * y.obj_normalizer);
    for (int c = 0; c < y.grid.classes; c++)
        entropy += exact_bce_loss(o, y, s, PRED_CLASSES + c, c == own ? 1 - off : off, weight * y.cls_normalizer);
    return {{weight * y.iou_normalizer * misfit, entropy}, match.iou, 1};
}

void yolo_exact_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
