// Convolutions through cuDNN's graph API. The Makefile picks cudnn_none.cpp for CUDNN=0.
#pragma once

#include "gpu/context.h"
#include "plan/convolution.h"

struct CudnnConv;

// Loads cuDNN, and fails if that cannot be done or if it has dropped the GPU.
bool cudnn_runs_on(const GpuInfo *info, Error *err);

// Another way to run the current step.
typedef void (*Rival)(const Step *step, Gpu *gpu);

// The fastest deterministic engine for the pass that fits the scratch memory. Null if there is none, or if a `rival` is
// given and is faster. The first time that it meets a shape on this model of GPU, it times them on `operands`.
CudnnConv *cudnn_choose(Gpu *gpu, const Convolution &v, const ConvOperands &operands, Rival rival);

bool cudnn_run(Gpu *gpu, const CudnnConv *conv, const ConvOperands &operands);

// Writes new choices to the user's cache folder, so that later runs start sooner and repeat this one bit for bit.
void cudnn_remember(Gpu *gpu);

// The Device functions of those names.
const char *cudnn_tuning(Device *device, Arena *arena, Error *err);
bool cudnn_adopt_tuning(Device *device, const char *tuning, Error *err);

void cudnn_close(Gpu *gpu);
