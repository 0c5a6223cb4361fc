// The IoU measures as their papers define them, with their true derivatives. iou_loss_darknet.h has Darknet's.
#pragma once

#include "heads/anchor/iou_loss_darknet.h"
#include "plan/vec.h"

// A value, and its derivatives by the predicted box's x, y, w and h.
struct Dual {
    float value;
    float by[4];
};

// a + factor * b
HD Dual dual_sum(Dual a, float factor, const Dual &b)
{
    a.value += factor * b.value;
    UNROLL for (int k = 0; k < 4; k++) a.by[k] += factor * b.by[k];
    return a;
}

HD Dual dual_product(const Dual &a, const Dual &b)
{
    Dual product = {a.value * b.value, {}};
    UNROLL for (int k = 0; k < 4; k++) product.by[k] = a.by[k] * b.value + a.value * b.by[k];
    return product;
}

HD Dual dual_ratio(const Dual &a, const Dual &b)
{
    Dual ratio = {a.value / b.value, {}};
    UNROLL for (int k = 0; k < 4; k++) ratio.by[k] = (a.by[k] - ratio.value * b.by[k]) / b.value;
    return ratio;
}

HD Dual dual_squares(const Dual &a, const Dual &b)
{
    return dual_sum(dual_product(a, a), 1, dual_product(b, b));
}

// A length along one axis; `low` and `high` are 1 where the predicted box's own edge bounds it.
HD Dual dual_span(bool across, float length, float low, float high)
{
    float center = high - low, size = (low + high) / 2;
    return across ? Dual{length, {center, 0, size, 0}} : Dual{length, {0, center, 0, size}};
}

// CIoU's aspect term. As in its paper, its weight counts as a constant.
HD Dual aspect_penalty(Box box, Box gt, float iou)
{
    float angle = atan2f(gt.w, gt.h) - atan2f(box.w, box.h), aspect = 4 * angle * angle / (PI * PI);
    float weight = aspect / (1 - iou + aspect + 1e-6f);
    float turn = weight * 8 * angle / (PI * PI) / (box.w * box.w + box.h * box.h + 1e-12f);
    return {weight * aspect, {0, 0, -turn * box.h, turn * box.w}};
}

// `gt` has an area. Both axes should have the same unit.
HD Dual iou_gradient(IouKind iou_kind, Box box, Box gt)
{
    BoxAxis x = axis_of(box.x, box.w, gt.x, gt.w), y = axis_of(box.y, box.h, gt.y, gt.h);
    Dual shared = {};
    if (x.shared > 0 && y.shared > 0)
        shared = dual_product(dual_span(true, x.shared, x.low_inside, x.high_inside),
                              dual_span(false, y.shared, y.low_inside, y.high_inside));
    Dual united = dual_sum({box.w * box.h + gt.w * gt.h, {0, 0, box.h, box.w}}, -1, shared);
    Dual iou = dual_ratio(shared, united);
    if (iou_kind == IOU_PLAIN) return iou;

    Dual wide = dual_span(true, x.enclosing, x.low_outside, x.high_outside);
    Dual high = dual_span(false, y.enclosing, y.low_outside, y.high_outside);
    if (iou_kind == IOU_GIOU) {
        iou.value -= 1;
        return dual_sum(iou, 1, dual_ratio(united, dual_product(wide, high)));
    }
    Dual distance = dual_squares({x.offset, {-1, 0, 0, 0}}, {y.offset, {0, -1, 0, 0}});
    Dual diou = dual_sum(iou, -1, dual_ratio(distance, dual_squares(wide, high)));
    return iou_kind == IOU_DIOU ? diou : dual_sum(diou, -1, aspect_penalty(box, gt, iou.value));
}
