// Trading pixels for channels. The permutation is defined on an image in CHW order: seen as `fine` (c, h, w), element
// (c, y * s + a, x * s + b) goes to ((a * s + b) * fine.c + c, y, x). Either side may be any shape of that many
// elements, which is how YOLOv2's [reorg] came to differ from [reorg3d].
#pragma once

#include "plan/elementwise.h"

struct Reorg {
    Shape fine;
    int stride;
    bool to_fine;  // the result is the fine side
};

// The CHW position in the input of CHW position `index` of the result.
HD int reorg_source(const Reorg &r, int index)
{
    int s = r.stride, coarse_h = r.fine.h / s, coarse_w = r.fine.w / s;
    if (r.to_fine) {
        int x = index % r.fine.w, y = index / r.fine.w % r.fine.h, c = index / r.fine.w / r.fine.h;
        return (((y % s * s + x % s) * r.fine.c + c) * coarse_h + y / s) * coarse_w + x / s;
    }
    int x = index % coarse_w, y = index / coarse_w % coarse_h, plane = index / coarse_w / coarse_h;
    int corner = plane / r.fine.c;
    return (plane % r.fine.c * r.fine.h + y * s + corner / s) * r.fine.w + x * s + corner % s;
}

HD Vec reorg_op(const Operands &o, const Reorg &r, Place at)
{
    const Tensor &in = o.in[0];
    Vec out;
    FOR_LANES(i)
    {
        int source = reorg_source(r, (min_int(at.c + i, o.c - 1) * o.h + at.y) * o.w + at.x);
        out.v[i] = scalar_load(in, element(in, at.n, source / in.w % in.h, source % in.w, source / in.w / in.h));
    }
    return out;
}

void reorg_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
