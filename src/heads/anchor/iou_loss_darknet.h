// The direction in which Darknet's IoU losses move a predicted box.
//
// This is not quite the gradient of those losses: the IoU part of w and h is twice the derivative, the centre term of
// the enclosing diagonal has the other sign, and the aspect term lacks a factor. The learning rates and normalisers of
// published cfgs were tuned on exactly this, so it stays.
#pragma once

#include "base/box.h"

// One axis of a predicted box and its ground truth.
struct BoxAxis {
    float size, shared, enclosing;  // `shared` is negative when they are apart
    float offset;                   // from the predicted centre to the ground truth's
    float low_inside, high_inside;  // 1 if that edge is strictly on the inner side of the ground truth's, else 0
    float low_outside, high_outside;
};

HD BoxAxis axis_of(float center, float size, float gt_center, float gt_size)
{
    float low = center - size / 2, high = center + size / 2;
    float gt_low = gt_center - gt_size / 2, gt_high = gt_center + gt_size / 2;
    return {size,
            span_shared(center, size, gt_center, gt_size),
            span_enclosing(center, size, gt_center, gt_size),
            gt_center - center,
            (float)(low > gt_low),
            (float)(high < gt_high),
            (float)(low < gt_low),
            (float)(high > gt_high)};
}

struct Areas {
    float shared, united, enclosing;
    bool apart;
};

// The gain from moving one edge outward; `across` is the other axis.
HD float edge_gain(IouKind iou_kind, const Areas &a, const BoxAxis &across, float inside, float outside)
{
    float shared_rate = inside * across.shared, united_rate = across.size - shared_rate;
    float gain = a.united > 0 ? (a.united * shared_rate - a.shared * united_rate) / (a.united * a.united) : 0;
    if (iou_kind != IOU_GIOU || !(a.enclosing > 0)) return gain;
    float enclosing_gain =
        (a.enclosing * united_rate - a.united * outside * across.enclosing) / (a.enclosing * a.enclosing);
    return a.apart ? enclosing_gain : gain + enclosing_gain;
}

struct Move {
    float center, size;
};

HD Move axis_move(IouKind iou_kind, const Areas &a, const BoxAxis &along, const BoxAxis &across)
{
    float low = edge_gain(iou_kind, a, across, along.low_inside, along.low_outside);
    float high = edge_gain(iou_kind, a, across, along.high_inside, along.high_outside);
    if (iou_kind != IOU_DIOU && iou_kind != IOU_CIOU) return {high - low, low + high};

    Move move = a.apart ? Move{0, 0} : Move{high - low, low + high};
    float diagonal = along.enclosing * along.enclosing + across.enclosing * across.enclosing;
    if (!(diagonal > 0)) return move;
    float pull =
        along.enclosing * (along.offset * along.offset + across.offset * across.offset) / (diagonal * diagonal);
    move.center += 2 * along.offset / diagonal - 2 * (along.high_outside - along.low_outside) * pull;
    move.size += (along.low_outside + along.high_outside) * pull;
    return move;
}

HD Box darknet_iou_gradient(IouKind iou_kind, Box box, Box gt)
{
    BoxAxis x = axis_of(box.x, box.w, gt.x, gt.w), y = axis_of(box.y, box.h, gt.y, gt.h);
    float shared = x.shared * y.shared;
    Areas areas = {shared, box.w * box.h + gt.w * gt.h - shared, x.enclosing * y.enclosing,
                   x.shared <= 0 || y.shared <= 0};
    Move across = axis_move(iou_kind, areas, x, y), down = axis_move(iou_kind, areas, y, x);
    if (iou_kind == IOU_CIOU) {
        float angle = atanf(gt.w / gt.h) - atanf(box.w / box.h), aspect = 4 * angle * angle / (PI * PI);
        float turn = 8 * aspect / (1 - areas.shared / areas.united + aspect + 1e-6f) * angle / (PI * PI);
        across.size += turn * box.h;
        down.size -= turn * box.w;
    }
    return {across.center, down.center, across.size, down.size};
}
