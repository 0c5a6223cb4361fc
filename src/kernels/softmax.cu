#include "gpu/launch.cuh"
#include "kernels/softmax.h"

struct OneWarp {
    static constexpr int SIZE = WARP;
    int member;

    __device__ float sum(float x) const
    {
        return warp_sum(x);
    }
    __device__ float max(float x) const
    {
        UNROLL for (int distance = WARP / 2; distance > 0; distance /= 2) x =
            fmaxf(x, __shfl_xor_sync(WHOLE_WARP, x, distance));
        return x;
    }
};

template <auto row_function>
static __global__ void __launch_bounds__(BLOCK_THREADS) rows_kernel(BY_REFERENCE Operands o, float scale)
{
    size_t row = thread_number() / WARP;
    if (row < tensor_pixels(o.out[0])) row_function(o, scale, row, OneWarp{(int)(threadIdx.x % WARP)});
}

template <auto row_function>
static void rows_gpu(const Step *step, Gpu *gpu)
{
    const Operands &o = step->operands;
    LAUNCH(gpu, rows_kernel<row_function>, blocks_for(tensor_pixels(o.out[0]) * WARP), BLOCK_THREADS, o,
           *(const float *)step->args);
}

void softmax_rows_gpu(const Step *step, Gpu *gpu)
{
    rows_gpu<softmax_row<OneWarp>>(step, gpu);
}

void softmax_gradient_rows_gpu(const Step *step, Gpu *gpu)
{
    rows_gpu<softmax_gradient_row<OneWarp>>(step, gpu);
}
