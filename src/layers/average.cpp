#include "layers/average.h"

#include "layers/lowering.h"

static const Kernel AVERAGE = {"average", formula_cpu<average_forward>, average_forward_gpu, nullptr};
static const Kernel GRADIENT = {"average gradient", formula_cpu<average_backward>, average_backward_gpu, nullptr};

void average_flow(Lowering *lw, Average a, Flow *in, Flow *out)
{
    lower_formula(lw, &AVERAGE, &a, sizeof a, flow_whole(lw, in), out->shape);
    flow_yield(lw, out);
}

void average_flow_back(Lowering *lw, Average a, Flow *in, Flow *out)
{
    flow_add_term(lw, in, {lower_formula(lw, &GRADIENT, &a, sizeof a, flow_gradient(lw, out), in->shape), 0, false});
}

// Down the columns and then along their row, so that no thread has a whole plane to go through.
Tensor lower_planes(Lowering *lw, Weighting weighting, Tensor in, Type type)
{
    Average columns = {{in.h, 1, 1, 1, 0, 0}, weighting}, row = {{1, in.w, 1, 1, 0, 0}, weighting};
    Tensor between = plan_tensor(lw->plan, in.n, {1, in.w, in.c}, TYPE_F32);
    lower_into(lw, &AVERAGE, &columns, sizeof columns, in, {}, between);
    return lower_into(lw, &AVERAGE, &row, sizeof row, between, {}, plan_tensor(lw->plan, in.n, {1, 1, in.c}, type));
}
