// Who holds a GPU's memory, from NVML. The library comes with the driver, but its header is missing from many
// toolkits, so the little that we need is declared here.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>

#include "gpu/dynamic_library.h"
#include "gpu/system_facts.h"

constexpr int MAX_PROCESSES = 256;
constexpr uint64_t UNKNOWN_BYTES = UINT64_MAX;

struct NvmlMemory {
    uint64_t total, free, used;
};

struct NvmlProcess {
    unsigned pid;
    uint64_t bytes;
};

// Each returns 0 for success. The names without a version keep their first signature in every driver.
struct Nvml {
    int (*nvmlInit_v2)();
    int (*nvmlShutdown)();
    int (*nvmlDeviceGetHandleByPciBusId_v2)(const char *address, void **handle);
    int (*nvmlDeviceGetMemoryInfo)(void *handle, NvmlMemory *memory);
    int (*nvmlDeviceGetComputeRunningProcesses)(void *handle, unsigned *count, NvmlProcess *processes);
    int (*nvmlDeviceGetGraphicsRunningProcesses)(void *handle, unsigned *count, NvmlProcess *processes);
};

static Holder holder_of(NvmlProcess process)
{
    Holder holder = {(int)process.pid, "", process.bytes == UNKNOWN_BYTES ? 0 : process.bytes};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/comm", holder.pid);
    if (FILE *file = fopen(path, "r")) {
        if (fgets(holder.name, sizeof holder.name, file)) holder.name[strcspn(holder.name, "\n")] = 0;
        fclose(file);
    }
    return holder;
}

// A process that both computes and draws is in both lists.
static void find_holders(const Nvml *nvml, void *handle, GpuFacts *gpu)
{
    Holder holders[2 * MAX_PROCESSES], *end = holders;
    for (auto list : {nvml->nvmlDeviceGetComputeRunningProcesses, nvml->nvmlDeviceGetGraphicsRunningProcesses}) {
        NvmlProcess processes[MAX_PROCESSES];
        unsigned count = MAX_PROCESSES;
        if (list(handle, &count, processes) != 0) continue;
        for (const NvmlProcess *p = processes; p < processes + count; p++) {
            int pid = (int)p->pid;
            if (pid != getpid() && std::none_of(holders, end, [&](const Holder &h) { return h.pid == pid; }))
                *end++ = holder_of(*p);
        }
    }
    std::sort(holders, end, [](const Holder &a, const Holder &b) { return a.bytes > b.bytes; });
    gpu->holder_count = min_int((int)(end - holders), MAX_HOLDERS);
    std::copy_n(holders, gpu->holder_count, gpu->holders);
}

void nvml_describe(GpuFacts *gpus, int count)
{
    Nvml nvml = {}, *table = &nvml;
    // clang-format off
    const Symbol symbols[] = {
        LIBRARY_SYMBOL(nvmlInit_v2)
        LIBRARY_SYMBOL(nvmlShutdown)
        LIBRARY_SYMBOL(nvmlDeviceGetHandleByPciBusId_v2)
        LIBRARY_SYMBOL(nvmlDeviceGetMemoryInfo)
        LIBRARY_SYMBOL(nvmlDeviceGetComputeRunningProcesses)
        LIBRARY_SYMBOL(nvmlDeviceGetGraphicsRunningProcesses)
    };
    // clang-format on
    Error ignored = {};
    if (!library_open("libnvidia-ml.so.1", symbols, COUNT_OF(symbols), &ignored) || nvml.nvmlInit_v2() != 0) return;
    for (GpuFacts *gpu = gpus; gpu < gpus + count; gpu++) {
        void *handle;
        NvmlMemory memory;
        if (nvml.nvmlDeviceGetHandleByPciBusId_v2(gpu->pci_address, &handle) != 0) continue;
        gpu->free_known = nvml.nvmlDeviceGetMemoryInfo(handle, &memory) == 0;
        if (gpu->free_known) gpu->free = memory.free;
        find_holders(&nvml, handle, gpu);
    }
    nvml.nvmlShutdown();
}
