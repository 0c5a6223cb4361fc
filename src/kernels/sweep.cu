// Batch norm, bias and activation on the GPU. The sweeps are bandwidth bound. In units of one tensor they move
//
//     moments 1, activate 2, gradient sums 2, input gradient 3,
//
// and less where they pool, since the full-size result or its gradient then need not exist.
#include "kernels/sweep.cuh"

#define SWEEP_KERNEL static __global__ void __launch_bounds__(FINISH_THREADS, 2)

template <typename T>
SWEEP_KERNEL moments_kernel(BY_REFERENCE Operands o, BY_REFERENCE FinishArgs a)
{
    store_partials(o, a, sweep_moments<T>(o, a, thread_sweep(o, a, DOWN)));
}

template <typename T, bool LEAKY, bool POOLS>
SWEEP_KERNEL activate_kernel(BY_REFERENCE Operands o, BY_REFERENCE FinishArgs a)
{
    sweep_activate<T, LEAKY, POOLS>(o, a, thread_sweep(o, a, UP));
}

template <typename T, bool LEAKY, bool POOLS>
SWEEP_KERNEL gradient_sums_kernel(BY_REFERENCE Operands o, BY_REFERENCE FinishArgs a)
{
    store_partials(o, a, sweep_gradient_sums<T, LEAKY, POOLS>(o, a, thread_sweep(o, a, DOWN)));
}

template <typename T, bool LEAKY, bool POOLS>
SWEEP_KERNEL input_gradient_kernel(BY_REFERENCE Operands o, BY_REFERENCE FinishArgs a)
{
    sweep_gradient<T, LEAKY, POOLS>(o, a, thread_sweep(o, a, UP));
}

constexpr int MAX_SETTLE_WARPS = 16;

// A block settles one channel, and its warps take turns at the groups. It is all latency, so the loads go out together.
template <auto settle>
static __global__ void __launch_bounds__(MAX_SETTLE_WARPS *WARP)
    settle_kernel(BY_REFERENCE Operands o, BY_REFERENCE FinishArgs a)
{
    __shared__ Shares warps[WARP];
    int c = blockIdx.x, lane = threadIdx.x, warp = threadIdx.y;
    Shares total = {};
    for (int group = warp; group < a.groups; group += blockDim.y) {
        const float *firsts = (const float *)o.in[FINISH_X].data + partial_index(o, a, group, 0, c);
        const float *seconds = (const float *)o.in[FINISH_X].data + partial_index(o, a, group, 1, c);
        float first = 0, second = 0;
#pragma unroll 9
        for (int part = lane; part < a.parts; part += WARP) first += firsts[part], second += seconds[part];
        first = warp_sum(first);
        second = warp_sum(second);
        if (lane > 0) continue;
        Shares shares = settle(o, a, group, c, first, second);
        total = {total.first + shares.first, total.second + shares.second};
    }
    if (lane == 0) warps[warp] = total;
    __syncthreads();
    if (lane > 0 || warp > 0) return;
    for (int other = 1; other < blockDim.y; other++)
        total = {total.first + warps[other].first, total.second + warps[other].second};
    shares_store(o, c, total);
}

static void launch_settle(const Step *step, Gpu *gpu, FinishKernel kernel)
{
    const FinishArgs &a = *(const FinishArgs *)step->args;
    LAUNCH(gpu, kernel, padded(step->operands.c), dim3(WARP, min_int(a.groups, MAX_SETTLE_WARPS)), step->operands, a);
}

#define MOMENTS(T) moments_kernel<T>
#define ACTIVATE(T) FINISH_VARIANT(step, activate_kernel, T)
#define GRADIENT_SUMS(T) FINISH_VARIANT(step, gradient_sums_kernel, T)
#define INPUT_GRADIENT(T) FINISH_VARIANT(step, input_gradient_kernel, T)

void moments_gpu(const Step *step, Gpu *gpu)
{
    launch_sweep(step, gpu, FOR_TYPE(sweep_type(step), MOMENTS));
}

void settle_moments_gpu(const Step *step, Gpu *gpu)
{
    launch_settle(step, gpu, settle_kernel<settle_moments>);
}

void activate_gpu(const Step *step, Gpu *gpu)
{
    launch_sweep(step, gpu, FOR_TYPE(sweep_type(step), ACTIVATE));
}

void gradient_sums_gpu(const Step *step, Gpu *gpu)
{
    launch_sweep(step, gpu, FOR_TYPE(sweep_type(step), GRADIENT_SUMS));
}

void settle_gradient_gpu(const Step *step, Gpu *gpu)
{
    launch_settle(step, gpu, settle_kernel<settle_gradient>);
}

void input_gradient_gpu(const Step *step, Gpu *gpu)
{
    launch_sweep(step, gpu, FOR_TYPE(sweep_type(step), INPUT_GRADIENT));
}
