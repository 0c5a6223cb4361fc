// The IoU measures as their papers define them, with their true derivatives. iou_direction.h has Darknet's.
#pragma once

#include "heads/anchor/iou_direction.h"
#include "plan/vec.h"

// A value, and its derivatives by the predicted box's x, y, w and h.
struct Graded {
    float value;
    float by[4];
};

// a + factor * b
HD Graded graded_sum(Graded a, float factor, const Graded &b)
{
    a.value += factor * b.value;
    UNROLL for (int k = 0; k < 4; k++) a.by[k] += factor * b.by[k];
    return a;
}

HD Graded graded_product(const Graded &a, const Graded &b)
{
    Graded product = {a.value * b.value, {}};
    UNROLL for (int k = 0; k < 4; k++) product.by[k] = a.by[k] * b.value + a.value * b.by[k];
    return product;
}

HD Graded graded_ratio(const Graded &a, const Graded &b)
{
    Graded ratio = {a.value / b.value, {}};
    UNROLL for (int k = 0; k < 4; k++) ratio.by[k] = (a.by[k] - ratio.value * b.by[k]) / b.value;
    return ratio;
}

HD Graded graded_squares(const Graded &a, const Graded &b)
{
    return graded_sum(graded_product(a, a), 1, graded_product(b, b));
}

// A length along one axis; `low` and `high` are 1 where the predicted box's own edge bounds it.
HD Graded graded_span(bool across, float length, float low, float high)
{
    float centre = high - low, size = (low + high) / 2;
    return across ? Graded{length, {centre, 0, size, 0}} : Graded{length, {0, centre, 0, size}};
}

// CIoU's aspect term. As in its paper, its weight counts as a constant.
HD Graded aspect_penalty(Box box, Box truth, float iou)
{
    float angle = atan2f(truth.w, truth.h) - atan2f(box.w, box.h), aspect = 4 * angle * angle / (PI * PI);
    float weight = aspect / (1 - iou + aspect + 1e-6f);
    float turn = weight * 8 * angle / (PI * PI) / (box.w * box.w + box.h * box.h + 1e-12f);
    return {weight * aspect, {0, 0, -turn * box.h, turn * box.w}};
}

// `truth` has an area. Both axes should have the same unit.
HD Graded iou_gradient(Measure measure, Box box, Box truth)
{
    BoxAxis x = axis_of(box.x, box.w, truth.x, truth.w), y = axis_of(box.y, box.h, truth.y, truth.h);
    Graded shared = {};
    if (x.shared > 0 && y.shared > 0)
        shared = graded_product(graded_span(true, x.shared, x.low_inside, x.high_inside),
                                graded_span(false, y.shared, y.low_inside, y.high_inside));
    Graded united = graded_sum({box.w * box.h + truth.w * truth.h, {0, 0, box.h, box.w}}, -1, shared);
    Graded iou = graded_ratio(shared, united);
    if (measure == MEASURE_IOU) return iou;

    Graded wide = graded_span(true, x.enclosing, x.low_outside, x.high_outside);
    Graded high = graded_span(false, y.enclosing, y.low_outside, y.high_outside);
    if (measure == MEASURE_GIOU) {
        iou.value -= 1;
        return graded_sum(iou, 1, graded_ratio(united, graded_product(wide, high)));
    }
    Graded distance = graded_squares({x.offset, {-1, 0, 0, 0}}, {y.offset, {0, -1, 0, 0}});
    Graded diou = graded_sum(iou, -1, graded_ratio(distance, graded_squares(wide, high)));
    return measure == MEASURE_DIOU ? diou : graded_sum(diou, -1, aspect_penalty(box, truth, iou.value));
}
