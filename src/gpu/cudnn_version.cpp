// Which cuDNN is installed, and whether it can be used.
#include <cudnn_graph.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include <initializer_list>

#include "base/path.h"
#include "gpu/cudnn.h"
#include "gpu/diagnosis.h"
#include "gpu/dynamic_library.h"

// Where the loader does not find it, cuDNN looks beside itself and in the folders of NVIDIA's other wheels.
static bool load_as_cudnn_would(const char *cudnn_path, const char *file, Error *err)
{
    Error missing = {}, ignored = {};
    if (library_open(file, nullptr, 0, &missing)) return true;
    for (const char *folder : {".", "../../cublas/lib", "../../cu13/lib"}) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s%s/%s", (int)(path_name(cudnn_path) - cudnn_path), cudnn_path, folder, file);
        if (library_open(path, nullptr, 0, &ignored)) return true;
    }
    return fail_with(err, &missing);
}

// cuDNN loads its parts, and the cuBLASLt of its own CUDA version, when it first needs them. If one is missing, it
// aborts the process or finds no engine. So they are loaded here, where that is an error like any other.
LibraryFacts cudnn_facts(Error *err)
{
    struct {
        LIBRARY_POINTER(cudnnGetVersion)
        LIBRARY_POINTER(cudnnGetCudartVersion)
    } functions = {}, *table = &functions;
    const Symbol symbols[] = {LIBRARY_SYMBOL(cudnnGetVersion) LIBRARY_SYMBOL(cudnnGetCudartVersion)};
    LibraryFacts facts = {"cuDNN", CUDNN_VERSION, 0, 0};
    Dl_info cudnn;
    if (!library_open("libcudnn.so.9", symbols, COUNT_OF(symbols), err) ||
        !dladdr((void *)table->cudnnGetVersion, &cudnn))
        return facts;
    for (const char *part : {"libcudnn_graph.so.9", "libcudnn_engines_precompiled.so.9",
                             "libcudnn_engines_runtime_compiled.so.9", "libcudnn_heuristic.so.9"})
        if (!load_as_cudnn_would(cudnn.dli_fname, part, err)) return facts;
    facts.cuda = (int)table->cudnnGetCudartVersion();
    char cublas_lt[32];
    snprintf(cublas_lt, sizeof cublas_lt, "libcublasLt.so.%d", facts.cuda / 1000);
    if (load_as_cudnn_would(cudnn.dli_fname, cublas_lt, err))
        facts.loaded = (int)table->cudnnGetVersion();
    else
        fail(err, "  the cuDNN that is installed is for CUDA %d, and needs that; darknet was built with CUDA %d",
             facts.cuda / 1000, CUDART_VERSION / 1000);
    return facts;
}

bool cudnn_runs_on(const GpuInfo *info, Error *err)
{
    int version = cudnn_facts(err).loaded;
    return version && (cudnn_supports(version, info->capability) ||
                       fail_as(err, ERROR_GPU, "cuDNN %s has dropped the %s; install cuDNN 9.10, the last for it",
                               library_version_text(version).text, info->name));
}
