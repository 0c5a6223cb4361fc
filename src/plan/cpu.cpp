// The CPU as a Device: queued work is done at once, so there is never anything to wait for.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/system.h"
#include "plan/device.h"
#include "plan/plan.h"

constexpr size_t ALIGNMENT = 256, HUGE_PAGE = 2 * MIB;

static void *cpu_allocate(Device *, Memory, size_t bytes, const char *purpose, Error *err)
{
    size_t alignment = bytes >= 4 * HUGE_PAGE ? HUGE_PAGE : ALIGNMENT;
    void *memory = aligned_alloc(alignment, round_up((int64_t)bytes + 1, (int64_t)alignment));
    // Matrix products stride over more small pages than the processor can keep track of.
    if (memory && alignment == HUGE_PAGE) madvise(memory, bytes, MADV_HUGEPAGE);
    if (!memory) fail_as(err, ERROR_MEMORY, "out of host memory: cannot get %zu MiB for %s", bytes / MIB + 1, purpose);
    return memory;
}

static bool cpu_copy(Device *, Queue, void *to, const void *from, size_t bytes, Error *)
{
    if (bytes) memcpy(to, from, bytes);
    return true;
}

static bool cpu_clear(Device *, Queue, void *memory, size_t bytes, Error *)
{
    if (bytes) memset(memory, 0, bytes);
    return true;
}

static bool cpu_run(Device *device, const Plan *plan, Error *)
{
    for (int i = 0; i < plan->step_count; i++) plan->steps[i].kernel->cpu(&plan->steps[i], device->pool);
    return true;
}

static bool cpu_time(Device *device, const Plan *plan, float *seconds, Error *)
{
    for (int i = 0; i < plan->step_count; i++) {
        double start = seconds_now();
        plan->steps[i].kernel->cpu(&plan->steps[i], device->pool);
        seconds[i] = (float)(seconds_now() - start);
    }
    return true;
}

static void cpu_close(Device *device)
{
    pool_close(device->pool);
    free(device);
}

Device *cpu_open(int threads, Error *err)
{
    Pool *pool = pool_open(threads, err);
    Device *d = pool ? (Device *)cpu_allocate(nullptr, MEMORY_DEVICE, sizeof *d, "the CPU back end", err) : nullptr;
    if (!d) {
        pool_close(pool);
        return nullptr;
    }
    *d = {};
    d->hardware = {BACKEND_CPU, 0, pool_size(pool)};
    strcpy(d->name, "CPU");
    d->pool = pool;
    d->available = [](Device *) { return host_memory_available(); };
    d->allocate = cpu_allocate;
    d->release = [](Device *, Memory, void *memory) { free(memory); };
    d->copy = cpu_copy;
    d->clear = cpu_clear;
    d->synchronize = [](Device *, Queue, Error *) { return true; };
    d->fence_open = [](Device *, Fence *, Error *) { return true; };
    d->fence_close = [](Device *, Fence *) {};
    d->fence_set = [](Device *, Fence, Queue, Error *) { return true; };
    d->fence_wait = [](Device *, Fence, Error *) { return true; };
    d->fence_order = [](Device *, Fence, Queue, Error *) { return true; };
    d->tune = d->load = [](Device *, Plan *, Error *) { return true; };
    d->unload = [](Device *, Plan *) {};
    d->run = cpu_run;
    d->time = cpu_time;
    d->tuning = [](Device *, Arena *, Error *) { return ""; };
    d->adopt_tuning = [](Device *, const char *tuning, Error *) { return !*tuning; };
    d->close = cpu_close;
    return d;
}
