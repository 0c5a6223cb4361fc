// A plan runs on a GPU as one CUDA graph, captured when it is loaded.
#include <stdlib.h>

#include "gpu/context.h"
#include "gpu/cudnn.h"

static bool launch_step(Gpu *gpu, const Step *step, cudaStream_t stream)
{
    gpu->caller.step = step;
    gpu->stream = stream;
    step->kernel->gpu(step, gpu);
    gpu->caller.step = nullptr;
    return !failed(gpu->caller.err);
}

// Step `i` starts in `stream` once the main one has come this far.
static bool launch_beside(Gpu *gpu, const Plan *plan, int i, cudaStream_t stream, const cudaEvent_t *events)
{
    cudaEvent_t fork = events[plan->step_count];
    return CHECK(gpu->caller, cudaEventRecord(fork, gpu->queues[QUEUE_COMPUTE])) &&
           CHECK(gpu->caller, cudaStreamWaitEvent(stream, fork)) && launch_step(gpu, &plan->steps[i], stream) &&
           CHECK(gpu->caller, cudaEventRecord(events[i], stream));
}

static bool launch_allreduce(Gpu *gpu, const Plan *plan, int i, const cudaEvent_t *events)
{
    int aside = i - 1;
    while (aside >= 0 && !plan->steps[aside].aside) aside--;
    return (aside < 0 || CHECK(gpu->caller, cudaStreamWaitEvent(gpu->allreduce_stream, events[aside]))) &&
           launch_beside(gpu, plan, i, gpu->allreduce_stream, events);
}

// `events` has one for each step, and one more.
static bool launch_in_streams(Gpu *gpu, const Plan *plan, const cudaEvent_t *events)
{
    cudaStream_t main = gpu->queues[QUEUE_COMPUTE];
    for (int i = 0;; i++) {
        for (int k = 0; k < i; k++)
            if (step_leaves_main_stream(&plan->steps[k]) && plan->steps[k].joined_at == i &&
                !CHECK(gpu->caller, cudaStreamWaitEvent(main, events[k])))
                return false;
        if (i == plan->step_count) return true;
        const Step *step = &plan->steps[i];
        bool ok = step->is_allreduce ? launch_allreduce(gpu, plan, i, events)
                  : step->aside      ? launch_beside(gpu, plan, i, gpu->aside, events)
                                     : launch_step(gpu, step, main);
        if (!ok) return false;
    }
}

static bool launch_between_events(Gpu *gpu, const Plan *plan, const cudaEvent_t *events)
{
    cudaStream_t main = gpu->queues[QUEUE_COMPUTE];
    for (int i = 0; i <= plan->step_count; i++) {
        if (!CHECK(gpu->caller, cudaEventRecordWithFlags(events[i], main, cudaEventRecordExternal))) return false;
        if (i < plan->step_count && !launch_step(gpu, &plan->steps[i], main)) return false;
    }
    return true;
}

static void close_events(Gpu *gpu, const Plan *plan, cudaEvent_t *events)
{
    for (int i = 0; events && i <= plan->step_count; i++)
        if (events[i]) CHECK(gpu->caller, cudaEventDestroy(events[i]));
    free(events);
}

static cudaEvent_t *open_events(Gpu *gpu, const Plan *plan, unsigned flags)
{
    cudaEvent_t *events = (cudaEvent_t *)calloc(plan->step_count + 1, sizeof(cudaEvent_t));
    if (!events) fail_as(gpu->caller.err, ERROR_MEMORY, "out of host memory: cannot build the GPU's graph");
    for (int i = 0; events && i <= plan->step_count; i++) {
        if (CHECK(gpu->caller, cudaEventCreateWithFlags(&events[i], flags))) continue;
        close_events(gpu, plan, events);
        return nullptr;
    }
    return events;
}

typedef bool (*Launcher)(Gpu *, const Plan *, const cudaEvent_t *);

// The capture is this thread's alone, since other threads may be uploading images meanwhile.
static cudaGraphExec_t capture(Gpu *gpu, const Plan *plan, const cudaEvent_t *events, Launcher launcher)
{
    cudaStream_t main = gpu->queues[QUEUE_COMPUTE];
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    Error after_error = {};
    if (!events || !CHECK(gpu->caller, cudaStreamBeginCapture(main, cudaStreamCaptureModeRelaxed))) return nullptr;
    bool launched = launcher(gpu, plan, events);
    if (CHECK((launched ? gpu->caller : Caller{&after_error, nullptr}), cudaStreamEndCapture(main, &graph)) && launched)
        CHECK(gpu->caller, cudaGraphInstantiateWithFlags(&executable, graph, cudaGraphInstantiateFlagUseNodePriority));
    if (graph) CHECK(gpu->caller, cudaGraphDestroy(graph));
    return executable;
}

bool graph_tune(Device *device, Plan *plan, Error *err)
{
    Gpu *gpu = gpu_enter(device, err);
    if (!gpu) return false;
    gpu->stream = gpu->queues[QUEUE_COMPUTE];
    for (Step *step = plan->steps; step < plan->steps + plan->step_count && !failed(err); step++) {
        gpu->caller = {err, step};
        if (step->kernel->gpu_prepare && pool_check_cancel(device->pool, err)) step->kernel->gpu_prepare(step, gpu);
    }
    gpu->caller = {err, nullptr};
    if (!failed(err)) cudnn_remember(gpu);
    return !failed(err);
}

bool graph_load(Device *device, Plan *plan, Error *err)
{
    if (!graph_tune(device, plan, err)) return false;
    if (plan->debug) return true;

    Gpu *gpu = (Gpu *)device;
    cudaEvent_t *events = open_events(gpu, plan, cudaEventDisableTiming);
    plan->loaded = capture(gpu, plan, events, launch_in_streams);
    close_events(gpu, plan, events);
    return !failed(err) &&
           CHECK(gpu->caller, cudaGraphUpload((cudaGraphExec_t)plan->loaded, gpu->queues[QUEUE_COMPUTE]));
}

void graph_unload(Device *device, Plan *plan)
{
    Error ignored = {};
    if (gpu_enter(device, &ignored))
        CHECK((Caller{&ignored, nullptr}), cudaGraphExecDestroy((cudaGraphExec_t)plan->loaded));
    plan->loaded = nullptr;
}

// A checker of initialisation does not see the bulk stores of the libraries' kernels, and would blame whoever reads
// their results. Filled with NaN, those count as written, and a value that a library leaves out still shows. The blocks
// start as zeros, and must keep those in their padding.
static bool poison_library_results(Gpu *gpu, const Plan *plan, const Step *step)
{
    for (const Tensor &t : step->operands.out)
        if (step->kernel->gpu_prepare && t.buffer && !plan->buffers[t.buffer].block &&
            !CHECK((Caller{gpu->caller.err, step}),
                   cudaMemsetAsync(t.data, 0xff, tensor_bytes(t), gpu->queues[QUEUE_COMPUTE])))
            return false;
    return true;
}

static bool run_step_by_step(Gpu *gpu, const Plan *plan)
{
    for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++)
        if (!poison_library_results(gpu, plan, step) || !launch_step(gpu, step, gpu->queues[QUEUE_COMPUTE]) ||
            !CHECK((Caller{gpu->caller.err, step}), cudaStreamSynchronize(gpu->stream)))
            return false;
    return true;
}

bool graph_run(Device *device, const Plan *plan, Error *err)
{
    Gpu *gpu = gpu_enter(device, err);
    if (!gpu) return false;
    gpu->caller = {err, nullptr};
    if (plan->debug) return run_step_by_step(gpu, plan);
    return CHECK(gpu->caller, cudaGraphLaunch((cudaGraphExec_t)plan->loaded, gpu->queues[QUEUE_COMPUTE]));
}

// A graph again, so that the host's time for a launch is not taken for the kernel's.
bool graph_time(Device *device, const Plan *plan, float *seconds, Error *err)
{
    Gpu *gpu = gpu_enter(device, err);
    if (!gpu) return false;
    gpu->caller = {err, nullptr};
    cudaStream_t main = gpu->queues[QUEUE_COMPUTE];
    cudaEvent_t *events = open_events(gpu, plan, cudaEventDefault);
    cudaGraphExec_t executable = capture(gpu, plan, events, launch_between_events);
    bool ok = executable && CHECK(gpu->caller, cudaGraphLaunch(executable, main)) &&
              CHECK(gpu->caller, cudaStreamSynchronize(main));
    for (int i = 0; ok && i < plan->step_count; i++) {
        ok = CHECK(gpu->caller, cudaEventElapsedTime(&seconds[i], events[i], events[i + 1]));
        seconds[i] /= 1000;
    }
    if (executable) CHECK(gpu->caller, cudaGraphExecDestroy(executable));
    close_events(gpu, plan, events);
    return !failed(err);
}
