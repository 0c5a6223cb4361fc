// The maths of [Gaussian_yolo]: that of [yolo], with an uncertainty after each of x, y, w and h. From its fifth entry
// on, a prediction has its objectness and classes where one of [yolo] has them, so their rules serve for that tail.
#pragma once

#include "heads/anchor/yolo_loss.h"

constexpr int GAUSSIAN_BOX = 8, GAUSSIAN_TAIL = GAUSSIAN_BOX - PRED_OBJECT;
constexpr float GAUSSIAN_WIDENING = 0.3f, GAUSSIAN_EPSILON = 1e-9f;

HD Vec gaussian_output(const Operands &o, const Yolo &y, Place at)
{
    Vec v = vec_load(o.in[HEAD_INPUT], element(o.in[HEAD_INPUT], at.pixel, at.c));
    FOR_LANES(i)
    {
        int k = (at.c + i) % y.grid.pred_size;
        v.v[i] = k < GAUSSIAN_BOX && k % 2 == 0 ? yolo_entry(y, v.v[i], k / 2) : logistic(v.v[i]);
    }
    return v;
}

struct GaussianPrediction {
    Prediction tail;
    float input[4], uncertainty[4];
    Box box;
    float objectness;
};

HD GaussianPrediction gaussian_pred(const Operands &o, const Yolo &y, const Prediction &s)
{
    const float *input = pred_input(o, s);
    GaussianPrediction g;
    g.tail = s;
    g.tail.first += GAUSSIAN_TAIL;
    UNROLL for (size_t k = 0; k < 4; k++) g.input[k] = input[2 * k], g.uncertainty[k] = logistic(input[2 * k + 1]);
    g.box = yolo_box(o, y, s, g.input);
    g.objectness = logistic(input[GAUSSIAN_BOX]);
    return g;
}

HD void gaussian_decode(const Operands &o, const Yolo &y, Prediction s)
{
    GaussianPrediction g = gaussian_pred(o, y, s);
    float threshold = head_micro_batch(o).threshold;
    if (!(g.objectness > threshold)) return;
    float certainty = 1 - (g.uncertainty[0] + g.uncertainty[1] + g.uncertainty[2] + g.uncertainty[3]) / 4;
    float *scores = candidate_add(o, y.grid, s, g.box, g.objectness);
    for (int c = 0; c < y.grid.classes; c++)
        scores[c] = thresholded(g.objectness * yolo_class(y, pred_input(o, g.tail), c) * certainty, threshold);
}

HD void gaussian_box_gradient(const Operands &o, const Yolo &y, const GaussianPrediction &g, const GroundTruth &gt,
                              float *delta)
{
    const Box &t = gt.box;
    float weight = y.iou_normalizer * yolo_class_weight(o, gt_class(o, gt)), errors[4], moves[4] = {};
    yolo_box_errors(o, y, g.tail, g.input, t, errors);
    if (!y.mse) yolo_box_moves(y, g.input, g.box, t, moves);
    UNROLL for (size_t k = 0; k < 4; k++)
    {
        float u = g.uncertainty[k], z = errors[k] / u, wider = u + GAUSSIAN_WIDENING;
        float density = expf(-z * z / 2) / (sqrtf(2 * PI) * wider);
        float pull = (2 - t.w * t.h) / 2 * density / (density + GAUSSIAN_EPSILON);
        delta[2 * k] += yolo_bounded(y, weight * (y.mse ? pull * z / u : moves[k]));
        delta[2 * k + 1] += yolo_bounded(y, y.uc_normalizer * pull * (z * z / u - 1 / wider));
    }
}

// The rules for any prediction, by how well its box fits some ground truth. Returns whether they touched the classes.
HD bool gaussian_objectness_gradient(const Operands &o, const Yolo &y, const GaussianPrediction &g, float *delta)
{
    Match match = best_match(gt_boxes_of(o, g.tail.image), g.box);
    bool ignored = match.iou > y.ignore_thresh && yolo_names_a_class(y, pred_input(o, g.tail));
    bool taken = match.iou > y.truth_thresh;
    delta[GAUSSIAN_BOX] = ignored ? 0 : -y.obj_normalizer * g.objectness;
    if (!match.gt || !(taken || (ignored && y.objectness_smooth))) return false;

    if (ignored && y.objectness_smooth) {
        delta[GAUSSIAN_BOX] = y.obj_normalizer * (match.iou * match.iou - g.objectness);
        yolo_class_gradient(o, y, g.tail, gt_class(o, *match.gt));
    }
    if (taken) {
        delta[GAUSSIAN_BOX] = yolo_take_match(o, y, g.tail, match, g.objectness);
        gaussian_box_gradient(o, y, g, *match.gt, delta);
    }
    return true;
}

HD LossSums gaussian_loss(const Operands &o, const Yolo &y, Prediction s)
{
    GaussianPrediction g = gaussian_pred(o, y, s);
    float delta[GAUSSIAN_BOX + 1] = {};
    bool has_classes = gaussian_objectness_gradient(o, y, g, delta);

    LossSums sums = {};
    GroundTruths gt_boxes = gt_boxes_of(o, s.image);
    for (const GroundTruth *t = gt_boxes.begin; t < gt_boxes.end; t++) {
        if (!pred_holds_center(o, s, t->box) || !yolo_anchor_takes(y, y.anchor_mask[s.anchor], t->box)) continue;
        gaussian_box_gradient(o, y, g, *t, delta);
        yolo_class_gradient(o, y, g.tail, gt_class(o, *t));
        delta[GAUSSIAN_BOX] = yolo_class_weight(o, gt_class(o, *t)) * y.obj_normalizer * (1 - g.objectness);
        has_classes = true;
        float iou = box_iou(g.box, t->box);
        loss_sums_add(&sums, {{0, 0, 1 - iou}, iou, 1});
    }
    float count = has_classes && delta[GAUSSIAN_BOX] != 0 ? yolo_box_count(o, y, g.tail) : 1;
    UNROLL for (int k = 0; k < GAUSSIAN_BOX; k++) delta[k] /= count;
    UNROLL for (int k = 0; k < GAUSSIAN_TAIL; k++)
    {
        sums.terms[SUM_BOX_SQUARES] += delta[k] * delta[k];
        pred_gradient(o, s)[k] = delta[k] * y.delta_normalizer * head_loss_scale(o);
    }
    pred_store_gradient(o, g.tail, y.grid, delta + GAUSSIAN_TAIL, has_classes, y.delta_normalizer, &sums);
    return sums;
}

void gaussian_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void gaussian_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void gaussian_decode_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
