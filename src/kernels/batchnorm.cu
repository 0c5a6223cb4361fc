// Batch norm, bias and activation on the GPU. The batch-norm passes are bandwidth bound. In units of one tensor they
// move
//
//     moments 1, activate 2, gradient sums 2, input gradient 3,
//
// and less where they pool, since the full-size result or its gradient then need not exist.
#include "kernels/batchnorm.cuh"

#define BATCHNORM_KERNEL static __global__ void __launch_bounds__(EPILOGUE_THREADS, EPILOGUE_BLOCKS_PER_PROCESSOR)

template <typename T>
BATCHNORM_KERNEL moments_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    await_previous_kernel();
    store_partials(o, a, batchnorm_moments<T>(o, a, thread_quads(o, a, DOWN)));
}

template <typename T, Family FAMILY, bool POOLS>
BATCHNORM_KERNEL activate_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    QuadRange range = thread_quads(o, a, UP);
    await_with_parameters(o, a, range.c);
    batchnorm_activate<T, FAMILY, POOLS>(o, a, range);
}

template <typename T, Family FAMILY, bool POOLS>
BATCHNORM_KERNEL gradient_sums_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    QuadRange range = thread_quads(o, a, DOWN);
    await_with_parameters(o, a, range.c);
    store_partials(o, a, batchnorm_gradient_sums<T, FAMILY, POOLS>(o, a, range));
}

template <typename T, Family FAMILY, bool POOLS>
BATCHNORM_KERNEL input_gradient_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    QuadRange range = thread_quads(o, a, UP);
    await_with_parameters(o, a, range.c);
    batchnorm_gradient<T, FAMILY, POOLS>(o, a, range);
}

constexpr int MAX_FINALIZE_WARPS = 16;

// A block finalizes one channel, and its warps take turns at the groups. The loads go out together.
template <auto prepare, auto finalize>
static __global__ void __launch_bounds__(MAX_FINALIZE_WARPS *WARP)
    finalize_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    __shared__ Shares warps[WARP];
    int c = blockIdx.x, lane = threadIdx.x, warp = threadIdx.y;
    Shares total = {};
    for (int group = warp; group < a.groups; group += blockDim.y) {
        const float *firsts = (const float *)o.in[EPILOGUE_X].data + partial_index(o, a, group, 0, c);
        const float *seconds = (const float *)o.in[EPILOGUE_X].data + partial_index(o, a, group, 1, c);
        auto prepared = prepare(o, a, group, c);
        await_previous_kernel();
        float first = 0, second = 0;
#pragma unroll 9
        for (int part = lane; part < a.parts; part += WARP) first += firsts[part], second += seconds[part];
        first = warp_sum(first);
        second = warp_sum(second);
        if (lane > 0) continue;
        Shares shares = finalize(o, a, group, c, prepared, first, second);
        total = {total.first + shares.first, total.second + shares.second};
    }
    if (lane == 0) warps[warp] = total;
    __syncthreads();
    if (lane > 0 || warp > 0) return;
    for (int other = 1; other < blockDim.y; other++)
        total = {total.first + warps[other].first, total.second + warps[other].second};
    shares_store(o, c, total);
}

static void launch_finalize(const Step *step, Gpu *gpu, BatchnormKernel kernel)
{
    const EpilogueArgs &a = *(const EpilogueArgs *)step->args;
    LAUNCH(gpu, kernel, padded(step->operands.c),
           BlockShape{dim3(WARP, min_int(a.groups, MAX_FINALIZE_WARPS)), 0, true}, step->operands, a);
}

#define MOMENTS(T) moments_kernel<T>
#define ACTIVATE(T) EPILOGUE_VARIANT(step, activate_kernel, T)
#define GRADIENT_SUMS(T) EPILOGUE_VARIANT(step, gradient_sums_kernel, T)
#define INPUT_GRADIENT(T) EPILOGUE_VARIANT(step, input_gradient_kernel, T)

void moments_gpu(const Step *step, Gpu *gpu)
{
    launch_batchnorm(step, gpu, FOR_TYPE(batchnorm_type(step), MOMENTS));
}

void finalize_moments_gpu(const Step *step, Gpu *gpu)
{
    launch_finalize(step, gpu, finalize_kernel<moment_factors, finalize_moments>);
}

void activate_gpu(const Step *step, Gpu *gpu)
{
    launch_batchnorm(step, gpu, FOR_TYPE(batchnorm_type(step), ACTIVATE));
}

void gradient_sums_gpu(const Step *step, Gpu *gpu)
{
    launch_batchnorm(step, gpu, FOR_TYPE(batchnorm_type(step), GRADIENT_SUMS));
}

void finalize_gradient_gpu(const Step *step, Gpu *gpu)
{
    launch_finalize(step, gpu, finalize_kernel<normalizer_at, finalize_gradient>);
}

void input_gradient_gpu(const Step *step, Gpu *gpu)
{
    launch_batchnorm(step, gpu, FOR_TYPE(batchnorm_type(step), INPUT_GRADIENT));
}
