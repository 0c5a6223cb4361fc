#include "infer/nms.h"

#include <string.h>

#include <algorithm>

constexpr int ROUND = 64;

// The boxes kept in one round. Unused slots are zero, and so overlap nothing.
struct Winners {
    int count;
    Box boxes[ROUND];
    float left[ROUND], right[ROUND], top[ROUND], bottom[ROUND], area[ROUND];
};

static void winners_add(Winners *winners, Box box)
{
    int i = winners->count++;
    winners->boxes[i] = box;
    winners->left[i] = box.x - box.w / 2;
    winners->right[i] = box.x + box.w / 2;
    winners->top[i] = box.y - box.h / 2;
    winners->bottom[i] = box.y + box.h / 2;
    winners->area[i] = box.w * box.h;
}

// Nearly all pairs are far below the limit. This loop has no branch and no division, so that it is vectorised; the
// limit is lowered a little so that rounding cannot hide a pair from the exact test.
static bool may_be_beaten(const Winners *winners, Box box, float limit)
{
    float left = box.x - box.w / 2, right = box.x + box.w / 2, top = box.y - box.h / 2, bottom = box.y + box.h / 2;
    float area = box.w * box.h, lowered = 0.999f * limit;
    int near = 0;
    for (int i = 0; i < ROUND; i++) {
        float w = min_float(right, winners->right[i]) - max_float(left, winners->left[i]);
        float h = min_float(bottom, winners->bottom[i]) - max_float(top, winners->top[i]);
        near |= (w > 0) & (w * h > lowered * (area + winners->area[i] - w * h));
    }
    return near;
}

static bool is_beaten(const Winners *winners, Box box, NmsKind kind, float limit)
{
    if (!may_be_beaten(winners, box, limit)) return false;
    for (int i = 0; i < winners->count; i++) {
        float overlap = box_iou(winners->boxes[i], box);
        if (overlap > limit && kind.distance_power != 0)
            overlap -= powf(box_distance(winners->boxes[i], box), kind.distance_power);
        if (overlap > limit) return true;
    }
    return false;
}

// Zeroes the losers among the boxes' values, which lie `stride` apart. Each round keeps the next ROUND winners and
// weeds out all that they beat.
static void suppress(const Detections *found, float *values, size_t stride, NmsKind kind, float limit, int *order)
{
    int waiting = 0;
    for (int i = 0; i < found->count; i++)
        if (values[i * stride] > 0) order[waiting++] = i;
    std::sort(order, order + waiting, [=](int a, int b) {
        return values[a * stride] != values[b * stride] ? values[a * stride] > values[b * stride] : a < b;
    });
    while (waiting > 1) {
        Winners winners = {};
        int undecided = 0;
        for (int k = 0; k < waiting; k++) {
            int i = order[k];
            if (is_beaten(&winners, found->boxes[i], kind, limit))
                values[i * stride] = 0;
            else if (winners.count < ROUND)
                winners_add(&winners, found->boxes[i]);
            else
                order[undecided++] = i;
        }
        waiting = undecided;
    }
}

void nms_apply(Detections *found, NmsKind kind, float limit, int *scratch)
{
    if (found->count == 0) return;
    for (int c = 0; c < found->classes; c++) suppress(found, found->scores + c, found->classes, kind, limit, scratch);
}

void nms_apply_objectness(Detections *found, float limit, int *scratch)
{
    suppress(found, found->objectness, 1, {}, limit, scratch);
    for (int i = 0; i < found->count; i++)
        if (found->objectness[i] == 0)
            memset(found->scores + (size_t)i * found->classes, 0, found->classes * sizeof(float));
}
