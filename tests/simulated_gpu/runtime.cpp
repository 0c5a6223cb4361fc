// The functions of the CUDA runtime through which the simulated GPU shows its properties and limits.
#include <sys/mman.h>

#include <algorithm>

#include "simulator.h"

// These are the same on every GPU that CUDA 12 supports, but for the older Jetsons.
constexpr int REGISTERS_PER_BLOCK = 65536, MAX_REGISTERS_PER_THREAD = 256, MAX_GRID_HEIGHT = 65535;

// On a board that has been running for a while, the page cache has taken the rest.
constexpr size_t UNUSED_RAM = (size_t)100 << 20;

Machine machine = {GPUS[0], 0};

struct Allocation {
    size_t bytes;
    cudaMemoryType type;
};

static std::map<const void *, Allocation> allocations;
static std::map<const void *, size_t> granted_shared_bytes;

// Kernels register before main.
static std::map<const void *, std::string> &kernels()
{
    static std::map<const void *, std::string> names;
    return names;
}

std::set<std::string> registered_kernels()
{
    std::set<std::string> names;
    for (const auto &kernel : kernels()) names.insert(kernel.second);
    return names;
}

static const KernelNeeds &needs_of(const void *kernel)
{
    return kernel_needs().at(kernels().at(kernel));
}

// Without a launch bound, the compiler of any GPU's driver is free to take all the registers that a thread can have.
static int max_threads(const KernelNeeds &needs)
{
    return needs.launch_bound ? needs.launch_bound : REGISTERS_PER_BLOCK / MAX_REGISTERS_PER_THREAD;
}

// The pages are never touched, since nothing is copied and no kernel runs.
static cudaError_t allocate(void **block, Allocation wanted, size_t *taken, size_t limit)
{
    if (*taken + wanted.bytes > limit) return cudaErrorMemoryAllocation;
    *block = mmap(nullptr, wanted.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*block == MAP_FAILED) return cudaErrorMemoryAllocation;
    allocations[*block] = wanted;
    *taken += wanted.bytes;
    return cudaSuccess;
}

static cudaError_t release(void *block, cudaMemoryType type, size_t *taken)
{
    Allocation allocation = allocations.at(block);
    if (allocation.type != type) return cudaErrorInvalidValue;
    munmap(block, allocation.bytes);
    allocations.erase(block);
    *taken -= allocation.bytes;
    return cudaSuccess;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
void __cudaRegisterFunction(void **, const char *kernel, char *, const char *name)
{
    kernels()[kernel] = name;
}

const char *cudaGetErrorString(cudaError_t code)
{
    return code == cudaErrorMemoryAllocation       ? "out of memory"
           : code == cudaErrorLaunchOutOfResources ? "too many resources requested for launch"
                                                   : "invalid argument";
}

cudaError_t cudaDriverGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 1;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int)
{
    *properties = {};
    describe(machine.gpu, properties);
    granted_shared_bytes.clear();
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    *total = memory_bytes(machine.gpu);
    *free = machine.gpu.integrated ? UNUSED_RAM : *total - machine.allocated;
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **block, size_t bytes)
{
    size_t limit = machine.gpu.integrated ? SIZE_MAX : memory_bytes(machine.gpu);  // this host's RAM stands in
    return allocate(block, {bytes, cudaMemoryTypeDevice}, &machine.allocated, limit);
}

cudaError_t cudaMallocHost(void **block, size_t bytes)
{
    return allocate(block, {bytes, cudaMemoryTypeHost}, &machine.pinned, machine.pinned_limit);
}

cudaError_t cudaFree(void *block)
{
    return release(block, cudaMemoryTypeDevice, &machine.allocated);
}

cudaError_t cudaFreeHost(void *block)
{
    return release(block, cudaMemoryTypeHost, &machine.pinned);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes, const void *block)
{
    attributes->type = allocations.count(block) ? allocations[block].type : cudaMemoryTypeUnregistered;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel)
{
    *attributes = {};
    attributes->ptxVersion = machine.code;
    attributes->sharedSizeBytes = needs_of(kernel).static_shared_bytes;
    attributes->maxThreadsPerBlock = max_threads(needs_of(kernel));
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, cudaFuncAttribute, int dynamic_bytes)
{
    size_t bytes = needs_of(kernel).static_shared_bytes + dynamic_bytes;
    if (bytes > shared_bytes(machine.gpu) || machine.refuses_more_shared_memory) return cudaErrorInvalidValue;
    granted_shared_bytes[kernel] = bytes;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel, void **)
{
    dim3 grid = config->gridDim, block = config->blockDim;
    size_t shared = needs_of(kernel).static_shared_bytes + config->dynamicSmemBytes;
    bool overlaps_previous = config->numAttrs > 0;
    if ((int)(block.x * block.y * block.z) > max_threads(needs_of(kernel))) return cudaErrorLaunchOutOfResources;
    if (shared > std::max(DEFAULT_SHARED_BYTES, granted_shared_bytes[kernel]) || !grid.x || !grid.y || !grid.z ||
        std::max(grid.y, grid.z) > MAX_GRID_HEIGHT || (overlaps_previous && machine.code < 90))
        return cudaErrorInvalidValue;
    machine.launched.insert(kernels().at(kernel));
    machine.largest_shared_bytes = std::max(machine.largest_shared_bytes, shared);
    return cudaSuccess;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
