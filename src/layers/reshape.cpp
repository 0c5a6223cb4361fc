#include "layers/reshape.h"

#include "layers/lowering.h"

Tensor lower_reshape(Lowering *lw, FlatOrder order, Tensor in, Shape shape)
{
    static const Kernel RESHAPE = {"reshape", formula_cpu<reshape_formula>, reshape_gpu, nullptr};
    if (in.h == shape.h && in.w == shape.w && in.c == shape.c) return in;
    return lower_into(lw, &RESHAPE, &order, sizeof order, in, {}, plan_tensor(lw->plan, in.n, shape, in.type));
}
