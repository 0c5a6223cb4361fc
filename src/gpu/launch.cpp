#include "gpu/launch.h"

#include <stdio.h>

constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10;  // a kernel gets more only on request

static bool configure(Gpu *gpu, const Launch &launch, const char *file, int line)
{
    cudaFuncAttributes kernel;
    if (!CHECK(gpu->caller, cudaFuncGetAttributes(&kernel, launch.kernel))) return false;
    const BlockShape &block = launch.block;
    size_t shared = kernel.sharedSizeBytes + block.shared_bytes;
    int threads = (int)(block.threads.x * block.threads.y * block.threads.z);
    if (shared > (size_t)gpu->info.max_shared_bytes || threads > kernel.maxThreadsPerBlock) {
        char excess[160];
        snprintf(excess, sizeof excess,
                 "a block of %d threads and %zu bytes of shared memory, where this GPU allows %d and %d", threads,
                 shared, kernel.maxThreadsPerBlock, gpu->info.max_shared_bytes);
        Status status = {excess, false, "report this as a bug in darknet, with the output of `darknet doctor`"};
        return check_error(gpu->caller, status, "a launch", file, line);
    }
    return shared <= DEFAULT_SHARED_BYTES ||
           CHECK(gpu->caller,
                 cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, block.shared_bytes));
}

bool gpu_launch(Gpu *gpu, const Launch &launch, const char *file, int line)
{
    if (!configure(gpu, launch, file, line)) return false;
    if (gpu->dry_run) return true;
    const BlockShape &block = launch.block;
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    unsigned attributes = block.early && gpu->info.launches_early;
    cudaLaunchConfig_t config = {launch.blocks, block.threads, (size_t)block.shared_bytes,
                                 gpu->stream,   &early,        attributes};
    return check_error(gpu->caller, status_of(cudaLaunchKernelExC(&config, launch.kernel, launch.arguments)),
                       "a launch", file, line);
}

bool gpu_can_run(Gpu *gpu, void (*run)(const Step *, Gpu *), const Step *step)
{
    Error refusal = {};
    Caller caller = gpu->caller;
    gpu->caller.err = &refusal;
    gpu->dry_run = true;
    run(step, gpu);
    gpu->dry_run = false;
    gpu->caller = caller;
    return !failed(&refusal);
}
