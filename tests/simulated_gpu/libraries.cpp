// The simulated machine's cuBLAS, cuDNN and NCCL. The linker sends the product's dlopen and dlsym here.
#include <stdlib.h>

#include "simulator.h"

// As the real cuDNN does, when a call finds a library missing.
static void need(const std::string &library)
{
    for (const std::string &path : machine.libraries)
        if (path.substr(path.rfind('/') + 1) == library) return;
    fputs("Invalid handle. Cannot load symbol\n", stderr);
    abort();
}

static size_t cudnn_version()
{
    need("libcudnn_graph.so.9");
    return machine.cudnn_version;
}

static size_t cudnn_cuda()
{
    need("libcudnn_graph.so.9");
    return machine.cudnn_cuda;
}

static int cudnn_create()
{
    need("libcublasLt.so." + std::to_string(machine.cudnn_cuda / 1000));
    return machine.cudnn_create_status;
}

static int nccl_async_error(void *, int *state)
{
    *state = machine.nccl_async_error;
    return 0;
}

extern "C" {
void *__wrap_dlopen(const char *file, int)
{
    return machine.libraries.count(file) ? &machine : nullptr;
}

const char *__wrap_dlerror()
{
    return "cannot open shared object file";
}

// Every other function succeeds and does nothing, so cuDNN proposes no engine.
void *__wrap_dlsym(void *, const char *name)
{
    static const std::map<std::string, void *> FUNCTIONS = {
        {"cublasGemmStridedBatchedEx", (void *)+[] { return machine.cublas_products++, 0; }},
        {"cudnnGetVersion", (void *)cudnn_version},
        {"cudnnGetCudartVersion", (void *)cudnn_cuda},
        {"cudnnCreate", (void *)cudnn_create},
        {"cudnnGetErrorString", (void *)+[] { return "CUDNN_STATUS_NOT_INITIALIZED"; }},
        {"ncclCommGetAsyncError", (void *)nccl_async_error},
        {"ncclGetLastError", (void *)+[] { return "Connection reset by peer"; }},
    };
    return FUNCTIONS.count(name) ? FUNCTIONS.at(name) : (void *)+[] { return 0; };
}
}
