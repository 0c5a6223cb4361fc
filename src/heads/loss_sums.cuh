#pragma once

#include "gpu/launch.cuh"
#include "kernels/micro_batch.h"

// Adds up the sums of all threads of a block in a fixed order, and stores the result. A kernel calls it once.
__device__ __forceinline__ void store_block_sums(LossSums t, LossSums *result)
{
    __shared__ LossSums warps[BLOCK_THREADS / WARP];
    UNROLL for (float &term : t.terms) term = warp_sum(term);
    t.iou = warp_sum(t.iou);
    t.assigned = warp_sum(t.assigned);
    if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = t;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < BLOCK_THREADS / WARP; warp++) loss_sums_add(&t, warps[warp]);
    *result = t;
}
