// Linked in by scripts/gpu/older_gpus.sh, this makes the GPU at hand pose as the one of real_gpus.h that
// $DARKNET_TEST_GPU names: it reports that GPU's properties, and free memory, and refuses more shared memory than that
// has.
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "real_gpus.h"

// CUDA 12 gives some of its functions a suffix, through a macro.
#define JOIN(first, second) first##second
#define REAL(name) JOIN(__real_, name)
#define WRAP(name) JOIN(__wrap_, name)

static const RealGpu &posed_gpu()
{
    const char *id = getenv("DARKNET_TEST_GPU");
    for (const RealGpu &gpu : GPUS)
        if (id && strcmp(id, gpu.id) == 0) return gpu;
    fputs("DARKNET_TEST_GPU must name a GPU of tests/simulated_gpu/real_gpus.h\n", stderr);
    abort();
}

extern "C" {
decltype(cudaGetDeviceProperties) REAL(cudaGetDeviceProperties);
decltype(cudaMemGetInfo) REAL(cudaMemGetInfo);
cudaError_t REAL(cudaFuncSetAttribute)(const void *, cudaFuncAttribute, int);

cudaError_t WRAP(cudaGetDeviceProperties)(cudaDeviceProp *properties, int device)
{
    cudaError_t code = REAL(cudaGetDeviceProperties)(properties, device);
    describe(posed_gpu(), properties);
    return code;
}

// What was in use before the first call does not count.
cudaError_t WRAP(cudaMemGetInfo)(size_t *free, size_t *total)
{
    cudaError_t code = REAL(cudaMemGetInfo)(free, total);
    static const size_t FREE_AT_FIRST = *free;
    *total = memory_bytes(posed_gpu());
    *free = *total - std::min(*total, FREE_AT_FIRST - std::min(FREE_AT_FIRST, *free));
    return code;
}

cudaError_t WRAP(cudaFuncSetAttribute)(const void *kernel, cudaFuncAttribute attribute, int value)
{
    bool refused =
        attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && (size_t)value > shared_bytes(posed_gpu());
    return refused ? cudaErrorInvalidValue : REAL(cudaFuncSetAttribute)(kernel, attribute, value);
}
}
