// Weighted sums over windows: average pooling, and the blur of `antialiasing`.
#pragma once

#include "kernels/maxpool.h"

enum Weighting {
    WEIGH_MEAN,      // of the taps inside the image
    WEIGH_SUM,       // all 1
    WEIGH_BINOMIAL,  // 1/4, 1/2, 1/4 along each axis
};

struct Average {
    Window window;
    Weighting weighting;
};

// Along one axis of `length` positions, the weight of position i in the window that begins at `start`.
HD float average_weight(Weighting weighting, int i, int start, int size, int length)
{
    if (weighting == WEIGH_MEAN) return 1 / (float)(min_int(start + size, length) - max_int(start, 0));
    return weighting == WEIGH_SUM ? 1 : i == start + 1 ? 0.5f : 0.25f;
}

HD Vec average_forward(const Operands &o, const Average &a, Place at)
{
    const Tensor &in = o.in[0];
    const Window &w = a.window;
    int top = at.y * w.stride_y - w.lead_y, left = at.x * w.stride_x - w.lead_x;
    Vec sum = {};
    for (int y = max_int(top, 0); y < min_int(top + w.size_y, in.h); y++) {
        Vec row = {};
        for (int x = max_int(left, 0); x < min_int(left + w.size_x, in.w); x++)
            vec_add(&row, vec_scaled(vec_load(in, element(in, at.n, y, x, at.c)),
                                     average_weight(a.weighting, x, left, w.size_x, in.w)));
        vec_add(&sum, vec_scaled(row, average_weight(a.weighting, y, top, w.size_y, in.h)));
    }
    return sum;
}

// in[0] is the output's gradient.
HD Vec average_backward(const Operands &o, const Average &a, Place at)
{
    const Tensor &dy = o.in[0];
    const Window &w = a.window;
    int last_y = min_int((at.y + w.lead_y) / w.stride_y, dy.h - 1),
        last_x = min_int((at.x + w.lead_x) / w.stride_x, dy.w - 1);
    Vec sum = {};
    for (int y = first_window(at.y, w.size_y, w.stride_y, w.lead_y); y <= last_y; y++) {
        float of_row = average_weight(a.weighting, at.y, y * w.stride_y - w.lead_y, w.size_y, o.h);
        for (int x = first_window(at.x, w.size_x, w.stride_x, w.lead_x); x <= last_x; x++) {
            float weight = of_row * average_weight(a.weighting, at.x, x * w.stride_x - w.lead_x, w.size_x, o.w);
            vec_add(&sum, vec_scaled(vec_load(dy, element(dy, at.n, y, x, at.c)), weight));
        }
    }
    return sum;
}

void average_forward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void average_backward_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
