// Every CUDA, cuBLAS and cuDNN call, and every launch, goes through check_error.
#pragma once

#include <cuda_runtime.h>

#include "gpu/errors.h"

Status status_of(cudaError_t code);

#define CHECK(caller, call) check_error(caller, status_of(call), #call, __FILE__, __LINE__)
