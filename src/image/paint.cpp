#include "image/paint.h"

static HD void paint_row(const Tensor &out, const Picture &picture, int n, int v)
{
    for (int u = 0; u < out.w; u++) paint_pixel(out, picture, n, v, u);
}

static void paint_cpu(const Step *step, Pool *pool)
{
    const Tensor &out = step->operands.out[0];
    const Picture *pictures = (const Picture *)step->operands.in[0].data;
    pool_for(pool, out.n * out.h,
             [&](int row, int) { lanes_run<paint_row>(out, pictures[row / out.h], row / out.h, row % out.h); });
}

static void unplane_cpu(const Step *step, Pool *pool)
{
    const Tensor &out = step->operands.out[0];
    pool_for(pool, out.n * out.h, [&](int row, int) {
        for (int u = 0; u < out.w; u++)
            unplane_pixel(out, (const float *)step->operands.in[0].data, row / out.h, row % out.h, u);
    });
}

const Kernel PAINT = {"paint", paint_cpu, paint_gpu, nullptr};
const Kernel UNPLANE = {"planes to pixels", unplane_cpu, unplane_gpu, nullptr};
