// How the threads of a block share a sweep (sweep.h). The grid is (tiles of channels, parts, groups).
#pragma once

#include "gpu/launch.cuh"
#include "kernels/sweep.h"

// Consecutive sweeps of a tensor go in opposite directions, so that each starts on what the last left in the L2 cache.
// The convolutions before and after go up.
enum Direction { UP, DOWN };

// Neighbouring threads take the `width` vectors of a tile, and then the next quad. All blocks move through the tensor
// together. Threads that are left over get an empty sweep.
__device__ __forceinline__ Sweep thread_sweep(const Operands &o, const FinishArgs &a, Direction direction)
{
    int width = finish_width(o.c), rows = FINISH_THREADS / width, row = threadIdx.x / width;
    int c = (blockIdx.x * width + threadIdx.x % width) * LANES, quads = quad_count(a);
    int first = blockIdx.y * rows + row, step = gridDim.y * rows;
    if (row >= rows || c >= o.c || first >= quads) return {(int)blockIdx.z, 0, 0, 0, 1};
    if (direction == UP) return {(int)blockIdx.z, c, first, quads, step};
    return {(int)blockIdx.z, c, first + (quads - 1 - first) / step * step, -1, -step};
}

typedef void (*FinishKernel)(Operands, FinishArgs);

inline void launch_sweep(const Step *step, Gpu *gpu, FinishKernel kernel)
{
    const Operands &o = step->operands;
    const FinishArgs &a = *(const FinishArgs *)step->args;
    LAUNCH(gpu, kernel, dim3(ceil_div(o.c, finish_width(o.c) * LANES), a.parts, a.groups), dim3(FINISH_THREADS), o, a);
}

inline Type sweep_type(const Step *step)
{
    return step->operands.in[FINISH_X].type;
}

// Adds up the threads' sums per channel, in a fixed order, and stores them as the block's part.
__device__ __forceinline__ void store_partials(const Operands &o, const FinishArgs &a, const Sums &sums)
{
    constexpr int VALUES = 2 * LANES;
    __shared__ float values[FINISH_THREADS][VALUES + 1];  // the odd stride keeps the writers in different banks
    FOR_LANES(i) values[threadIdx.x][i] = sums.first.v[i], values[threadIdx.x][LANES + i] = sums.second.v[i];
    __syncthreads();

    int width = finish_width(o.c), vector = threadIdx.x / VALUES, value = threadIdx.x % VALUES;
    int c = (blockIdx.x * width + vector) * LANES + value % LANES;
    if (vector >= width || c >= padded(o.c)) return;
    float total = 0;
#pragma unroll 8
    for (int row = 0; row < FINISH_THREADS / width; row++) total += values[row * width + vector][value];
    ((float *)o.out[0].data)[partial_index(o, a, blockIdx.z, value / LANES, c) + blockIdx.y] = total;
}
