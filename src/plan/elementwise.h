// An elementwise op gives LANES channels of one pixel of a step's result from the step's operands:
//
//     HD Vec my_op(const Operands &o, const MyArgs &args, Place at);
//
// That is all the maths of a simple kernel. elementwise_cpu<my_op> loops over the result, and elementwise_gpu<my_op>
// (gpu/elementwise.cuh) gives each place a thread. Since an elementwise op gathers and never scatters, runs repeat bit
// for bit.
#pragma once

#include "plan/vec.h"

struct Place {
    int n, y, x;
    int c;  // the first of LANES channels
    size_t pixel;
};

struct NoArgs {
};

// Only for decltype: the type of an elementwise op's arguments.
template <typename Args>
Args args_of(Vec (*op)(const Operands &, const Args &, Place));

HD void results_store(const Operands &o, Place at, Vec value)
{
    value = vec_first(value, o.c - at.c);
    for (int i = 0; i < o.results.count; i++) {
        const Slice &result = o.results.item[i];
        if (slice_covers(result, at.c))
            vec_store(result.tensor, element(result.tensor, at.pixel, at.c - result.first), value);
    }
}

template <auto op, typename Args>
HD void elementwise_rows(const Operands &o, const Args &args, int first, int end)
{
    for (int row = first; row < end; row++) {
        Place at = {row / o.h, row % o.h, 0, 0, (size_t)row * o.w};
        for (; at.x < o.w; at.x++, at.pixel++)
            for (at.c = 0; at.c < o.c; at.c += LANES) results_store(o, at, op(o, args, at));
    }
}

template <auto op>
void elementwise_cpu(const Step *step, Pool *pool)
{
    constexpr int64_t ELEMENTS_PER_TASK = 16384;
    const Operands &o = step->operands;
    using Args = decltype(args_of(op));
    const Args &args = *(const Args *)step->args;
    int rows = o.n * o.h, rows_per_task = (int)ceil_div(ELEMENTS_PER_TASK, (int64_t)o.w * o.c);
    pool_for(pool, (int)ceil_div(rows, rows_per_task), [&](int task, int) {
        lanes_run<elementwise_rows<op, Args>>(o, args, task * rows_per_task, min_int(rows, (task + 1) * rows_per_task));
    });
}
