// The maths of [detection]. An image's input is one flat list (reshape.h): class scores [cell][class], confidences
// [cell][prediction], then boxes [cell][prediction][4]. The step has a pixel per cell.
#pragma once

#include <float.h>

#include "heads/prediction.h"
#include "kernels/reshape.h"

struct FlatHead {
    Grid grid;
    bool softmax, roots, rescore;  // `roots`: a box has the square roots of its width and height
    float object_scale, noobject_scale, class_scale, coord_scale;
};

// The numbers in the list of a prediction's first class score, its confidence, and its x.
struct FlatPrediction {
    int classes, confidence, box;
};

HD FlatPrediction flat_pred(const Operands &o, const FlatHead &d, const Prediction &s, int anchor)
{
    int cells = o.h * o.w, cell = s.row * o.w + s.column, pred = cell * d.grid.anchors + anchor;
    return {cell * d.grid.classes, cells * d.grid.classes + pred, cells * (d.grid.classes + d.grid.anchors) + 4 * pred};
}

HD float flat_input(const Operands &o, int image, int number)
{
    return scalar_load(o.in[HEAD_INPUT], flat_element(o.in[HEAD_INPUT], BY_PLANE, image, number));
}

// The head's output, which is its input but for the softmax of each cell's class scores.
HD float detection_value(const Operands &o, const FlatHead &d, int image, int number)
{
    float own = flat_input(o, image, number), sum = 0;
    if (!d.softmax || number >= o.h * o.w * d.grid.classes) return own;
    for (int c = 0; c < d.grid.classes; c++)
        sum += expf(flat_input(o, image, number - number % d.grid.classes + c) - own);
    return 1 / sum;
}

HD Vec detection_output(const Operands &o, const FlatHead &d, Place at)
{
    Vec v;
    for (int i = 0; i < LANES; i++) v.v[i] = detection_value(o, d, at.n, flat_number(o, BY_PLANE, at, i));
    return v;
}

// In fractions of the image, with the centre counted from the corner of the cell.
HD Box detection_box(const Operands &o, const FlatHead &d, const Prediction &s, int anchor)
{
    int first = flat_pred(o, d, s, anchor).box;
    float w = flat_input(o, s.image, first + PRED_W), h = flat_input(o, s.image, first + PRED_H);
    return {flat_input(o, s.image, first + PRED_X) / (float)o.w, flat_input(o, s.image, first + PRED_Y) / (float)o.h,
            d.roots ? w * w : w, d.roots ? h * h : h};
}

// Darknet lists every prediction.
HD void detection_decode(const Operands &o, const FlatHead &d, Prediction s)
{
    FlatPrediction at = flat_pred(o, d, s, s.anchor);
    Box box = detection_box(o, d, s, s.anchor);
    box.x += (float)s.column / (float)o.w;
    box.y += (float)s.row / (float)o.h;
    float confidence = flat_input(o, s.image, at.confidence), *scores = candidate_add(o, d.grid, s, box, confidence);
    for (int c = 0; c < d.grid.classes; c++)
        scores[c] =
            thresholded(confidence * detection_value(o, d, s.image, at.classes + c), head_micro_batch(o).threshold);
}

// The prediction of the cell that overlaps the box most, or if none does, the nearest.
HD int detection_responsible(const Operands &o, const FlatHead &d, const Prediction &s, Box gt)
{
    int best = 0;
    float best_iou = 0, min_distance = FLT_MAX;
    for (int anchor = 0; anchor < d.grid.anchors; anchor++) {
        Box b = detection_box(o, d, s, anchor), off = {b.x - gt.x, b.y - gt.y, b.w - gt.w, b.h - gt.h};
        float iou = box_iou(b, gt), distance = off.x * off.x + off.y * off.y + off.w * off.w + off.h * off.h;
        if (iou > best_iou)
            best = anchor, best_iou = iou;
        else if (best_iou == 0 && distance < min_distance)
            best = anchor, min_distance = distance;
    }
    return best;
}

// Stores one value's gradient, and returns its square.
HD float detection_pull(const Operands &o, const FlatHead &d, int image, int number, float target, float weight)
{
    float delta = weight * (target - detection_value(o, d, image, number));
    const Tensor &gradient = o.out[HEAD_GRADIENT];
    scalar_store(gradient, flat_element(gradient, BY_PLANE, image, number), delta * head_loss_scale(o));
    return delta * delta;
}

// A cell keeps its first ground truth. The responsible prediction writes the gradient of the cell's classes too.
HD LossSums detection_loss(const Operands &o, const FlatHead &d, Prediction s)
{
    FlatPrediction at = flat_pred(o, d, s, s.anchor);
    GroundTruths gt_boxes = gt_boxes_of(o, s.image);
    const GroundTruth *t = gt_boxes.begin;
    while (t < gt_boxes.end && !pred_holds_center(o, s, t->box)) t++;
    Box box = t < gt_boxes.end ? t->box : Box{};
    float x = box.x * (float)o.w - (float)s.column, y = box.y * (float)o.h - (float)s.row;
    box = {x / (float)o.w, y / (float)o.h, box.w, box.h};
    if (t == gt_boxes.end || detection_responsible(o, d, s, box) != s.anchor)
        return {{0, detection_pull(o, d, s.image, at.confidence, 0, d.noobject_scale)}, 0, 0};

    float iou = box_iou(detection_box(o, d, s, s.anchor), box);
    float targets[4] = {x, y, d.roots ? sqrtf(box.w) : box.w, d.roots ? sqrtf(box.h) : box.h};
    LossSums sums = {{0, detection_pull(o, d, s.image, at.confidence, d.rescore ? iou : 1, d.object_scale)}, iou, 1};
    UNROLL for (int k = 0; k < 4; k++) sums.terms[SUM_BOX_SQUARES] +=
        detection_pull(o, d, s.image, at.box + k, targets[k], d.coord_scale);
    for (int c = 0; c < d.grid.classes; c++)
        sums.terms[SUM_OTHER_SQUARES] +=
            detection_pull(o, d, s.image, at.classes + c, (float)(c == t->class_id), d.class_scale);
    return sums;
}

void detection_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void detection_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void detection_decode_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
