// A tensor's values as one flat list per image, which is how Darknet's layers without a grid see them.
#pragma once

#include "plan/elementwise.h"

// The order of the list: Darknet's, plane by plane, or ours, pixel by pixel.
enum FlatOrder { BY_PLANE, BY_PIXEL };

// The element that holds value number `i` of image `n`.
HD size_t flat_element(const Tensor &t, FlatOrder order, int n, int i)
{
    int area = t.h * t.w;
    if (order == BY_PLANE) return element(t, (size_t)n * area + i % area, i / area);
    return element(t, (size_t)n * area + i / t.c, i % t.c);
}

// The number in the list of a lane of the step's result. Lanes in the padding repeat the last channel.
HD int flat_number(const Operands &o, FlatOrder order, Place at, int lane)
{
    int c = min_int(at.c + lane, o.c - 1), pixel = at.y * o.w + at.x;
    return order == BY_PLANE ? c * o.h * o.w + pixel : pixel * o.c + c;
}

// The same list in another shape; it is its own gradient.
HD Vec reshape_op(const Operands &o, const FlatOrder &order, Place at)
{
    Vec v;
    FOR_LANES(i) v.v[i] = scalar_load(o.in[0], flat_element(o.in[0], order, at.n, flat_number(o, order, at, i)));
    return v;
}

void reshape_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
