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

// Of the last step in another stream that `step` comes after: whether it is done before one of the others starts.
static bool is_implied(const Plan *plan, const Step *step, int stream)
{
    for (int earlier : step->after.steps)
        if (earlier && plan->steps[earlier - 1].after.steps[stream] >= step->after.steps[stream]) return true;
    return false;
}

// `events` has one for each step.
static bool launch_in_streams(Gpu *gpu, const Plan *plan, const cudaEvent_t *events)
{
    Frontier tails = {};
    for (int i = 0; i < plan->step_count; i++) {
        const Step *step = &plan->steps[i];
        cudaStream_t own = gpu->streams[step->stream];
        gpu->follows_stream = !step->aside && !step->fresh_weights;
        for (int stream = 0; stream < STREAM_COUNT; stream++) {
            int earlier = step->after.steps[stream];
            if (stream == step->stream || !earlier || is_implied(plan, step, stream)) continue;
            if (!CHECK(gpu->caller, cudaStreamWaitEvent(own, events[earlier - 1]))) return false;
            gpu->follows_stream = false;
        }
        bool ok = launch_step(gpu, step, own) && CHECK(gpu->caller, cudaEventRecord(events[i], own));
        gpu->follows_stream = false;
        if (!ok) return false;
        tails.steps[step->stream] = i + 1;
    }
    for (int stream = 1; stream < STREAM_COUNT; stream++)
        if (tails.steps[stream] &&
            !CHECK(gpu->caller, cudaStreamWaitEvent(gpu->streams[0], events[tails.steps[stream] - 1])))
            return false;
    return true;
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
