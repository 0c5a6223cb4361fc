// Every CUDA, cuBLAS and cuDNN call, and every launch, goes through check_error.
#pragma once

#include <cuda_runtime.h>

#include "plan/plan.h"

// The result of a call, whichever library made it.
struct Status {
    const char *failure;  // null for success
    bool lost;            // the GPU's context is gone: a kernel went wrong, or the card did
};

Status status_of(cudaError_t code);

// Where a fault goes, and the step that is being loaded or run, if any.
struct Caller {
    Error *err;
    const Step *step;
};

// For a failure, records the call, its place in the source, and the step's kernel, layer and pass.
bool check_error(Caller caller, Status status, const char *call, const char *file, int line);

#define CHECK(caller, call) check_error(caller, status_of(call), #call, __FILE__, __LINE__)
