// The maths of [region].
#pragma once

#include "heads/class_tree.h"
#include "heads/prediction.h"

// Until it has seen this many images, every box is pulled gently toward its anchor.
constexpr uint64_t REGION_WARMUP_IMAGES = 12800;
constexpr float REGION_WARMUP_WEIGHT = 0.01f;

struct Region {
    Grid grid;
    Anchor anchors[MAX_ANCHORS];  // in cells
    int mini_batch;
    bool softmax, bias_match, rescore;
    float thresh, object_scale, noobject_scale, class_scale, coord_scale;
};

HD int tree_entry(const Operands &o, int c, int entry)
{
    return (int)scalar_load(o.in[HEAD_TABLE], (size_t)c * TREE_ENTRIES + entry);
}

// Without a tree no class has a parent, and all are siblings.
HD int region_parent(const Operands &o, int c)
{
    return o.in[HEAD_TABLE].data ? tree_entry(o, c, TREE_PARENT) : -1;
}

// The scores of the siblings [first, end) are exp(input - offset) * factor, or without `softmax` the inputs themselves.
struct Softmax {
    int first, end;
    float offset, factor;
};

// Of class c and its siblings.
HD Softmax region_softmax(const Operands &o, const Region &r, const float *input, int c)
{
    int first = o.in[HEAD_TABLE].data ? tree_entry(o, c, TREE_FIRST) : 0;
    int end = o.in[HEAD_TABLE].data ? tree_entry(o, c, TREE_END) : r.grid.classes;
    if (!r.softmax) return {first, end, 0, 0};
    float top = input[PRED_CLASSES + first], sum = 0;
    for (int k = first + 1; k < end; k++) top = max_float(top, input[PRED_CLASSES + k]);
    for (int k = first; k < end; k++) sum += expf(input[PRED_CLASSES + k] - top);
    return {first, end, top, 1 / sum};
}

HD float region_class(const Region &r, Softmax softmax, const float *input, int c)
{
    return r.softmax ? expf(input[PRED_CLASSES + c] - softmax.offset) * softmax.factor : input[PRED_CLASSES + c];
}

HD Vec region_output(const Operands &o, const Region &r, Place at)
{
    const float *cell = (const float *)o.in[HEAD_INPUT].data + element(o.in[HEAD_INPUT], at.pixel, 0);
    Vec v;
    FOR_LANES(i)
    {
        int c = min_int(at.c + i, o.c - 1), k = c % (PRED_CLASSES + r.grid.classes);
        const float *input = cell + c - k;
        v.v[i] = k < PRED_OBJECT ? input[k]
                 : k == PRED_OBJECT
                     ? logistic(input[k])
                     : region_class(r, region_softmax(o, r, input, k - PRED_CLASSES), input, k - PRED_CLASSES);
    }
    return v;
}

HD Box region_box(const Operands &o, const Region &r, const Prediction &s)
{
    const float *input = pred_input(o, s);
    Anchor anchor = r.anchors[s.anchor];
    return {((float)s.column + logistic(input[PRED_X])) / (float)o.w,
            ((float)s.row + logistic(input[PRED_Y])) / (float)o.h, expf(input[PRED_W]) * anchor.w / (float)o.w,
            expf(input[PRED_H]) * anchor.h / (float)o.h};
}

// A class's probability is the product along its path. Only the last class that is more likely than not keeps its own.
HD void region_descend(const Operands &o, const Region &r, const float *input, float *scores)
{
    int last = -1;
    for (int c = 0; c < r.grid.classes;) {
        Softmax softmax = region_softmax(o, r, input, c);
        float above = region_parent(o, c) < 0 ? 1 : scores[region_parent(o, c)];
        for (; c < softmax.end; c++) {
            scores[c] = above * region_class(r, softmax, input, c);
            if (scores[c] > 0.5f) last = c;
        }
    }
    for (int c = 0; c < r.grid.classes; c++) scores[c] = c == last ? scores[c] : 0;
}

// Darknet lists every prediction of a region head, with an objectness of 1.
HD void region_decode(const Operands &o, const Region &r, Prediction s)
{
    const float *input = pred_input(o, s);
    float objectness = logistic(input[PRED_OBJECT]), *scores = candidate_add(o, r.grid, s, region_box(o, r, s), 1);
    float threshold = head_micro_batch(o).threshold;
    if (!o.in[HEAD_TABLE].data) {
        Softmax softmax = region_softmax(o, r, input, 0);
        for (int c = 0; c < r.grid.classes; c++)
            scores[c] = thresholded(objectness * region_class(r, softmax, input, c), threshold);
    } else if (objectness > threshold) {
        region_descend(o, r, input, scores);
    } else {
        for (int c = 0; c < r.grid.classes; c++) scores[c] = 0;
    }
}

// `target` is in cells, with its centre relative to the prediction's cell.
HD void region_pull(const Region &r, const Prediction &s, const float *input, Box target, float weight, float *delta)
{
    Curve x = logistic_curve(input[PRED_X]), y = logistic_curve(input[PRED_Y]);
    delta[PRED_X] = weight * (target.x - x.value) * x.slope;
    delta[PRED_Y] = weight * (target.y - y.value) * y.slope;
    delta[PRED_W] = weight * (logf(target.w / r.anchors[s.anchor].w) - input[PRED_W]);
    delta[PRED_H] = weight * (logf(target.h / r.anchors[s.anchor].h) - input[PRED_H]);
}

// Which prediction of this one's cell fits a box of that size, in cells, best.
HD int region_best_anchor(const Region &r, const Prediction &s, const float *input, Box target)
{
    int best = 0;
    float best_iou = 0;
    for (int a = 0; a < r.grid.anchors; a++) {
        const float *other = input + (ptrdiff_t)(a - s.anchor) * (PRED_CLASSES + r.grid.classes);
        Box size = {0, 0, r.anchors[a].w, r.anchors[a].h};
        if (!r.bias_match) size = {0, 0, size.w * expf(other[PRED_W]), size.h * expf(other[PRED_H])};
        float iou = box_iou(size, {0, 0, target.w, target.h});
        if (iou > best_iou) best = a, best_iou = iou;
    }
    return best;
}

// Each class on the way up from c wins against its siblings.
HD void region_class_gradient(const Operands &o, const Region &r, const Prediction &s, int c)
{
    const float *input = pred_input(o, s);
    float *delta = pred_gradient(o, s) + PRED_CLASSES;
    for (; c >= 0; c = region_parent(o, c)) {
        Softmax softmax = region_softmax(o, r, input, c);
        for (int k = softmax.first; k < softmax.end; k++)
            delta[k] = r.class_scale * ((float)(k == c) - region_class(r, softmax, input, k));
    }
}

HD LossSums region_loss(const Operands &o, const Region &r, Prediction s)
{
    const float *input = pred_input(o, s);
    Box box = region_box(o, r, s);
    GroundTruths gt_boxes = gt_boxes_of(o, s.image);
    Curve object = logistic_curve(input[PRED_OBJECT]);
    float delta[PRED_CLASSES] = {};
    if (!(best_match(gt_boxes, box).iou > r.thresh))
        delta[PRED_OBJECT] = -r.noobject_scale * object.value * object.slope;
    if (head_micro_batch(o).seen + (uint64_t)(s.image / r.mini_batch + 1) * r.mini_batch < REGION_WARMUP_IMAGES)
        region_pull(r, s, input, {0.5f, 0.5f, r.anchors[s.anchor].w, r.anchors[s.anchor].h}, REGION_WARMUP_WEIGHT,
                    delta);

    LossSums sums = {};
    for (const GroundTruth *t = gt_boxes.begin; t < gt_boxes.end; t++) {
        if (!pred_holds_center(o, s, t->box)) continue;
        float columns = (float)o.w, rows = (float)o.h;
        Box target = {t->box.x * columns - (float)s.column, t->box.y * rows - (float)s.row, t->box.w * columns,
                      t->box.h * rows};
        if (region_best_anchor(r, s, input, target) != s.anchor) continue;
        float iou = box_iou(box, t->box);
        region_pull(r, s, input, target, r.coord_scale, delta);
        delta[PRED_OBJECT] = r.object_scale * ((r.rescore ? iou : 1) - object.value) * object.slope;
        region_class_gradient(o, r, s, gt_class(o, *t));
        loss_sums_add(&sums, {{0, 0, 1 - iou}, iou, 1});
    }
    pred_store_gradient(o, s, r.grid, delta, sums.assigned > 0, 1, &sums);
    return sums;
}

void region_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void region_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void region_decode_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
