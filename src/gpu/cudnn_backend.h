// cuDNN's backend descriptors for one convolution: its operation graph, the engines for it, and their plans.
#pragma once

#include <cudnn_graph.h>

#include "gpu/context.h"
#include "gpu/dynamic_library.h"
#include "plan/convolution.h"

#define CUDNN_FUNCTIONS(X)                                                                                             \
    X(cudnnGetVersion)                                                                                                 \
    X(cudnnGetErrorString)                                                                                             \
    X(cudnnCreate)                                                                                                     \
    X(cudnnDestroy)                                                                                                    \
    X(cudnnSetStream)                                                                                                  \
    X(cudnnBackendCreateDescriptor)                                                                                    \
    X(cudnnBackendDestroyDescriptor)                                                                                   \
    X(cudnnBackendSetAttribute) X(cudnnBackendGetAttribute) X(cudnnBackendFinalize) X(cudnnBackendExecute)

typedef cudnnBackendDescriptor_t Descriptor;

struct CudnnLibrary {
    cudnnHandle_t handle;
    CUDNN_FUNCTIONS(LIBRARY_POINTER)
};

bool backend_open(CudnnLibrary *library, Caller caller);
void backend_close(CudnnLibrary *library, Caller caller);

constexpr int MAX_ENGINES = 48;

// The engines that cuDNN's heuristics propose, the likeliest first. An engine is known by its rank in this list.
struct Proposals {
    Descriptor parts[7];  // tensors, convolution, operation, graph, heuristics
    Descriptor engines[MAX_ENGINES];
    int count;
};

// Asks for the first `wanted`. Call proposals_free whatever the result.
bool proposals_make(const CudnnLibrary *library, Caller caller, const Convolution &v, int wanted, Proposals *proposals);
void proposals_free(const CudnnLibrary *library, Caller caller, Proposals *proposals);

// The execution plan of an engine; null if it is not deterministic, computes less exactly than the type asks, has to
// be compiled first, or needs more scratch memory.
Descriptor backend_plan(const CudnnLibrary *library, Caller caller, Descriptor engine, Type type, size_t scratch_bytes);

bool backend_execute(const CudnnLibrary *library, Caller caller, Descriptor plan, const ConvOperands &operands,
                     cudaStream_t stream);
void backend_destroy(const CudnnLibrary *library, Caller caller, Descriptor descriptor);
