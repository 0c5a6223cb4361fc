// Launching our own kernels.
#pragma once

#include "gpu/launch.h"
#include "plan/vec.h"

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;

// Lets a kernel pass its parameters on by reference without a copy per thread.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define BY_REFERENCE const __grid_constant__
#else
#define BY_REFERENCE const
#endif

// A kernel that is launched `early` may touch nothing but the weights before this (see Step::fresh_weights). From
// Hopper on it then starts while the one before still runs, which hides the gap between the two; here it waits until
// that one's results can be read.
__device__ __forceinline__ void await_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Asks for memory to be brought into the L2 cache. Any address will do.
__device__ __forceinline__ void prefetch(const void *address)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

template <typename... Parameters, typename... Arguments>
bool launch_kernel(Gpu *gpu, const char *file, int line, void (*kernel)(Parameters...), dim3 blocks, BlockShape block,
                   const Arguments &...arguments)
{
    auto launch = [&](const Parameters &...converted) {
        void *addresses[] = {(void *)&converted...};
        return gpu_launch(gpu, {(const void *)kernel, blocks, block, addresses}, file, line);
    };
    return launch(arguments...);
}

template <typename Kernel, typename... Arguments>
bool launch_kernel(Gpu *gpu, const char *file, int line, Kernel kernel, dim3 blocks, dim3 threads,
                   const Arguments &...arguments)
{
    return launch_kernel(gpu, file, line, kernel, blocks, BlockShape{threads, 0, false}, arguments...);
}

// LAUNCH(gpu, kernel, blocks, threads or BlockShape, arguments...), in the current step's stream.
#define LAUNCH(gpu, ...) launch_kernel(gpu, __FILE__, __LINE__, __VA_ARGS__)

// Of `call(T)`, the one for the element type `type`.
#define FOR_TYPE(type, call)                                                                                           \
    ((type) == TYPE_F32 ? call(float) : (type) == TYPE_F16 ? call(__half) : call(__nv_bfloat16))

constexpr int BLOCK_THREADS = 256;

inline unsigned blocks_for(size_t threads)
{
    return (unsigned)ceil_div((int64_t)threads, BLOCK_THREADS);
}

__device__ __forceinline__ size_t thread_number()
{
    return (size_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
}

// In every lane, and always added up in the same order.
template <typename T>
__device__ __forceinline__ T warp_sum(T x)
{
    UNROLL for (int distance = WARP / 2; distance > 0; distance /= 2) x += __shfl_xor_sync(WHOLE_WARP, x, distance);
    return x;
}
