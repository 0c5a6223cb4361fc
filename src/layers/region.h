// The maths of [region].
#pragma once

#include "layers/head_math.h"

// Until it has seen this many images, every box is pulled gently toward its anchor.
constexpr uint64_t REGION_WARM_UP_IMAGES = 12800;
constexpr float REGION_WARM_UP_WEIGHT = 0.01f;

struct Region {
    Grid grid;
    Anchor anchors[MAX_ANCHORS];  // in cells
    int mini_batch;
    bool softmax, bias_match, rescore;
    float thresh, object_scale, noobject_scale, class_scale, coord_scale;
};

// The class scores of a slot are exp(input - offset) * factor, or without `softmax` the inputs themselves.
struct Softmax {
    float offset, factor;
};

HD Softmax region_softmax(const Region &r, const float *input)
{
    if (!r.softmax) return {};
    float top = input[SLOT_CLASSES], sum = 0;
    for (int c = 1; c < r.grid.classes; c++) top = max_float(top, input[SLOT_CLASSES + c]);
    for (int c = 0; c < r.grid.classes; c++) sum += expf(input[SLOT_CLASSES + c] - top);
    return {top, 1 / sum};
}

HD float region_class(const Region &r, Softmax softmax, const float *input, int c)
{
    return r.softmax ? expf(input[SLOT_CLASSES + c] - softmax.offset) * softmax.factor : input[SLOT_CLASSES + c];
}

HD Vec region_output(const Operands &o, const Region &r, Place at)
{
    const float *cell = (const float *)o.in[HEAD_INPUT].data + element(o.in[HEAD_INPUT], at.pixel, 0);
    Vec v;
    FOR_LANES(i)
    {
        int c = min_int(at.c + i, o.c - 1), k = c % (SLOT_CLASSES + r.grid.classes);
        const float *input = cell + c - k;
        v.v[i] = k < SLOT_OBJECT    ? input[k]
                 : k == SLOT_OBJECT ? logistic(input[k])
                                    : region_class(r, region_softmax(r, input), input, k - SLOT_CLASSES);
    }
    return v;
}

HD Box region_box(const Operands &o, const Region &r, const Slot &s)
{
    const float *input = slot_input(o, s);
    Anchor anchor = r.anchors[s.anchor];
    return {((float)s.column + logistic(input[SLOT_X])) / (float)o.w,
            ((float)s.row + logistic(input[SLOT_Y])) / (float)o.h, expf(input[SLOT_W]) * anchor.w / (float)o.w,
            expf(input[SLOT_H]) * anchor.h / (float)o.h};
}

// Darknet lists every slot of a region head, with an objectness of 1.
HD void region_decode(const Operands &o, const Region &r, Slot s)
{
    const float *input = slot_input(o, s);
    float objectness = logistic(input[SLOT_OBJECT]), *scores = candidate_add(o, r.grid, s, region_box(o, r, s), 1);
    Softmax softmax = region_softmax(r, input);
    for (int c = 0; c < r.grid.classes; c++)
        scores[c] = thresholded(objectness * region_class(r, softmax, input, c), head_pass(o).threshold);
}

// `target` is in cells, with its centre relative to the slot's cell.
HD void region_pull(const Region &r, const Slot &s, const float *input, Box target, float weight, float *delta)
{
    Curve x = logistic_curve(input[SLOT_X]), y = logistic_curve(input[SLOT_Y]);
    delta[SLOT_X] = weight * (target.x - x.value) * x.slope;
    delta[SLOT_Y] = weight * (target.y - y.value) * y.slope;
    delta[SLOT_W] = weight * (logf(target.w / r.anchors[s.anchor].w) - input[SLOT_W]);
    delta[SLOT_H] = weight * (logf(target.h / r.anchors[s.anchor].h) - input[SLOT_H]);
}

// Which slot of this one's cell fits a box of that size, in cells, best.
HD int region_best_anchor(const Region &r, const Slot &s, const float *input, Box target)
{
    int best = 0;
    float best_iou = 0;
    for (int a = 0; a < r.grid.anchors; a++) {
        const float *other = input + (ptrdiff_t)(a - s.anchor) * (SLOT_CLASSES + r.grid.classes);
        Box size = {0, 0, r.anchors[a].w, r.anchors[a].h};
        if (!r.bias_match) size = {0, 0, size.w * expf(other[SLOT_W]), size.h * expf(other[SLOT_H])};
        float iou = box_iou(size, {0, 0, target.w, target.h});
        if (iou > best_iou) best = a, best_iou = iou;
    }
    return best;
}

HD Tally region_loss(const Operands &o, const Region &r, Slot s)
{
    const float *input = slot_input(o, s);
    Box box = region_box(o, r, s);
    Truths truths = truths_of(o, s.image);
    Curve object = logistic_curve(input[SLOT_OBJECT]);
    float delta[SLOT_CLASSES] = {};
    if (!(best_match(truths, box).iou > r.thresh)) delta[SLOT_OBJECT] = -r.noobject_scale * object.value * object.slope;
    if (head_pass(o).seen + (uint64_t)(s.image / r.mini_batch + 1) * r.mini_batch < REGION_WARM_UP_IMAGES)
        region_pull(r, s, input, {0.5f, 0.5f, r.anchors[s.anchor].w, r.anchors[s.anchor].h}, REGION_WARM_UP_WEIGHT,
                    delta);

    Tally tally = {};
    for (const Truth *t = truths.begin; t < truths.end; t++) {
        if (!slot_holds_centre(o, s, t->box)) continue;
        float columns = (float)o.w, rows = (float)o.h;
        Box target = {t->box.x * columns - (float)s.column, t->box.y * rows - (float)s.row, t->box.w * columns,
                      t->box.h * rows};
        if (region_best_anchor(r, s, input, target) != s.anchor) continue;
        float iou = box_iou(box, t->box), *classes = slot_gradient(o, s) + SLOT_CLASSES;
        region_pull(r, s, input, target, r.coord_scale, delta);
        delta[SLOT_OBJECT] = r.object_scale * ((r.rescore ? iou : 1) - object.value) * object.slope;
        Softmax softmax = region_softmax(r, input);
        for (int c = 0; c < r.grid.classes; c++)
            classes[c] = r.class_scale * ((float)(c == t->class_id) - region_class(r, softmax, input, c));
        tally_add(&tally, {0, 0, iou, 1 - iou, 1});
    }
    slot_finish(o, s, r.grid, delta, tally.assigned > 0, 1, &tally);
    return tally;
}

void region_output_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void region_loss_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void region_decode_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
