#include "kernels/sum.h"

void plan_sum(Plan *plan, const Slices &terms, Tensor result)
{
    static const Kernel SUM = {"sum", elementwise_cpu<sum_op>, sum_gpu, nullptr};
    Step *step = plan_step(plan, &SUM, nullptr, 0);
    step->operands.terms = terms;
    step_yield(step, result);
}
