// Runs a formula (plan/formula.h) on the GPU.
#pragma once

#include "gpu/launch.cuh"
#include "plan/formula.h"

// One thread per vector of the result, in the order of memory, so that a warp's accesses coalesce. The coordinates
// that a formula does not use are never computed.
template <auto formula, typename Args>
__global__ void __launch_bounds__(BLOCK_THREADS) formula_kernel(BY_REFERENCE Operands o, BY_REFERENCE Args args)
{
    unsigned vectors = padded(o.c) / LANES, i = (unsigned)thread_number(), pixel = i / vectors, row = pixel / o.w;
    if (pixel >= (unsigned)(o.n * o.h * o.w)) return;
    Place at = {(int)(row / o.h), (int)(row % o.h), (int)(pixel % o.w), (int)(i % vectors) * LANES, pixel};
    results_store(o, at, formula(o, args, at));
}

template <auto formula>
void formula_gpu(const Step *step, Gpu *gpu)
{
    using Args = decltype(args_of(formula));
    const Operands &o = step->operands;
    size_t vectors = (size_t)o.n * o.h * o.w * (padded(o.c) / LANES);
    if (vectors)
        LAUNCH(gpu, formula_kernel<formula, Args>, blocks_for(vectors), BLOCK_THREADS, o, *(const Args *)step->args);
}

// Defines `name` as the GPU function of a Kernel.
#define GPU_FORMULA(name, formula)                                                                                     \
    void name(const Step *step, Gpu *gpu)                                                                              \
    {                                                                                                                  \
        formula_gpu<formula>(step, gpu);                                                                               \
    }
