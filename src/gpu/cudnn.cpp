// Choosing among cuDNN's engines.
#include "gpu/cudnn.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/cudnn_backend.h"
#include "gpu/cudnn_choices.h"

constexpr int ENGINES_TO_TIME = 12, TIMED_RUNS = 3;

struct CudnnConv {
    Convolution convolution;
    Descriptor plan;  // null: cuDNN cannot do it
    CudnnConv *next;
};

struct Cudnn {
    CudnnLibrary library;
    Choices choices;  // its arena holds the rest too
    CudnnConv *known;
    cudaEvent_t start, end;
    bool announced_timing, announced_fallback;
};

static bool cudnn_open(Gpu *gpu)
{
    if (gpu->cudnn) return true;
    Cudnn *cudnn = gpu->cudnn = (Cudnn *)calloc(1, sizeof *cudnn);
    if (!cudnn) return fail(gpu->caller.err, "out of host memory: cannot start cuDNN");
    Caller caller = {gpu->caller.err, nullptr};
    if (!backend_open(&cudnn->library, caller)) return gpu_library_failed(gpu, cudnn_facts);
    choices_load(&cudnn->choices, gpu->card.name, cudnn->library.cudnnGetVersion());
    return CHECK(caller, cudaEventCreate(&cudnn->start)) && CHECK(caller, cudaEventCreate(&cudnn->end));
}

void cudnn_close(Gpu *gpu)
{
    Cudnn *cudnn = gpu->cudnn;
    if (!cudnn) return;
    for (CudnnConv *conv = cudnn->known; conv; conv = conv->next)
        backend_destroy(&cudnn->library, gpu->caller, conv->plan);
    for (cudaEvent_t event : {cudnn->start, cudnn->end})
        if (event) CHECK(gpu->caller, cudaEventDestroy(event));
    backend_close(&cudnn->library, gpu->caller);
    arena_free(&cudnn->choices.arena);
    free(cudnn);
}

void cudnn_remember(Gpu *gpu)
{
    if (gpu->cudnn) choices_save(&gpu->cudnn->choices);
}

const char *cudnn_tuning(Device *device, Arena *arena, Error *err)
{
    const Cudnn *cudnn = ((const Gpu *)device)->cudnn;
    return cudnn ? choices_in_use(&cudnn->choices, arena, err) : "";
}

bool cudnn_adopt_tuning(Device *device, const char *tuning, Error *err)
{
    Gpu *gpu = gpu_enter(device, err);
    if (!gpu) return false;
    gpu->caller = {err, nullptr};
    if (!cudnn_usable(gpu)) return !*tuning && !failed(err);
    return cudnn_open(gpu) && choices_adopt(&gpu->cudnn->choices, tuning);
}

bool cudnn_run(Gpu *gpu, const CudnnConv *conv, const ConvOperands &operands)
{
    return backend_execute(&gpu->cudnn->library, gpu->caller, conv->plan, operands, gpu->stream);
}

// Infinite if the engine refuses to run. The untimed first run loads its code, and covers the launch of the second.
static float time_plan(Gpu *gpu, Caller trial, Descriptor plan, const ConvOperands &operands)
{
    const Cudnn *cudnn = gpu->cudnn;
    float milliseconds = INFINITY;
    for (int run = 0; run <= TIMED_RUNS; run++) {
        if (!backend_execute(&cudnn->library, trial, plan, operands, gpu->stream)) return INFINITY;
        if (run == 0 && !CHECK(gpu->caller, cudaEventRecord(cudnn->start, gpu->stream))) return INFINITY;
    }
    if (CHECK(gpu->caller, cudaEventRecord(cudnn->end, gpu->stream)) &&
        CHECK(gpu->caller, cudaEventSynchronize(cudnn->end)))
        CHECK(gpu->caller, cudaEventElapsedTime(&milliseconds, cudnn->start, cudnn->end));
    return milliseconds;
}

// Faults in `trial` only rule an engine out.
static Descriptor fastest_plan(Gpu *gpu, Caller trial, const Convolution &v, const ConvOperands &operands)
{
    Cudnn *cudnn = gpu->cudnn;
    if (!cudnn->announced_timing)
        note("Timing cuDNN's engines for this network and card; later runs remember the result");
    cudnn->announced_timing = true;
    Proposals proposals;
    proposals_make(&cudnn->library, trial, v, MAX_ENGINES, &proposals);
    Descriptor best = nullptr;
    Choice choice = {v, 0, true};
    float best_time = INFINITY;
    for (int rank = 0, timed = 0; rank < proposals.count && timed < ENGINES_TO_TIME && !failed(gpu->caller.err);
         rank++) {
        Descriptor plan =
            backend_plan(&cudnn->library, trial, proposals.engines[rank], (Type)v.type, operands.scratch_bytes);
        float time = plan ? time_plan(gpu, trial, plan, operands) : INFINITY;
        timed += time < INFINITY;
        backend_destroy(&cudnn->library, trial, time < best_time ? best : plan);
        if (time < best_time) best = plan, best_time = time, choice.rank = rank;
    }
    proposals_free(&cudnn->library, trial, &proposals);
    if (best) choices_set(&cudnn->choices, choice);
    return best;
}

static Descriptor remembered_plan(Cudnn *cudnn, Caller trial, const Convolution &v, const ConvOperands &operands)
{
    Choice *choice = choices_find(&cudnn->choices, v);
    if (!choice || choice->rank < 0 || choice->rank >= MAX_ENGINES) return nullptr;
    Proposals proposals;
    Descriptor plan = nullptr;
    if (proposals_make(&cudnn->library, trial, v, choice->rank + 1, &proposals) && choice->rank < proposals.count)
        plan =
            backend_plan(&cudnn->library, trial, proposals.engines[choice->rank], (Type)v.type, operands.scratch_bytes);
    proposals_free(&cudnn->library, trial, &proposals);
    choice->in_use = plan != nullptr;
    return plan;
}

// cuDNN has no padding between groups, and derives the output's size in its own way, which differs from Darknet's for
// a dilated convolution without "same" padding.
static bool cudnn_can_express(const Convolution &v)
{
    int slack = 2 * v.border - v.dilation * (v.size - 1) - 1;
    return v.groups * v.channels == v.in_stride && v.groups * v.filters == v.out_stride && v.in_h + slack >= 0 &&
           v.in_w + slack >= 0 && (v.in_h + slack) / v.stride_y + 1 == v.out_h &&
           (v.in_w + slack) / v.stride_x + 1 == v.out_w;
}

CudnnConv *cudnn_choose(Gpu *gpu, const Convolution &v, const ConvOperands &operands)
{
    if (!cudnn_can_express(v) || !cudnn_usable(gpu) || !cudnn_open(gpu)) return nullptr;
    Cudnn *cudnn = gpu->cudnn;
    CudnnConv *conv = cudnn->known;
    while (conv && memcmp(&conv->convolution, &v, sizeof v) != 0) conv = conv->next;
    if (conv) return conv->plan ? conv : nullptr;

    Error refusals = {};
    Caller trial = {&refusals, gpu->caller.step};
    if (!(conv = ARENA_NEW(&cudnn->choices.arena, CudnnConv, 1, gpu->caller.err))) return nullptr;
    Descriptor plan = remembered_plan(cudnn, trial, v, operands);
    *conv = {v, plan ? plan : fastest_plan(gpu, trial, v, operands), cudnn->known};
    cudnn->known = conv;
    if (conv->plan || failed(gpu->caller.err)) return conv->plan ? conv : nullptr;
    if (!cudnn->announced_fallback)
        note("cuDNN has no suitable engine for the %s of layer %d; this and others like it go through cuBLAS",
             trial.step->kernel->name, trial.step->layer);
    cudnn->announced_fallback = true;
    return nullptr;
}
