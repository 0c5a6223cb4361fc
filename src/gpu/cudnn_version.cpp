// Which cuDNN is installed, and whether it runs on the card.
#include <cudnn_graph.h>

#include "gpu/cudnn.h"
#include "gpu/diagnosis.h"
#include "gpu/library.h"

LibraryFacts cudnn_facts(Error *err)
{
    struct {
        LIBRARY_POINTER(cudnnGetVersion)
        LIBRARY_POINTER(cudnnGetCudartVersion)
    } functions = {}, *table = &functions;
    const Symbol symbols[] = {LIBRARY_SYMBOL(cudnnGetVersion) LIBRARY_SYMBOL(cudnnGetCudartVersion)};
    if (library_open("libcudnn.so.9", symbols, COUNT_OF(symbols), err))
        return {"cuDNN", CUDNN_VERSION, (int)table->cudnnGetVersion(), (int)table->cudnnGetCudartVersion()};
    fail(err, "  darknet was built with cuDNN %s; `make CUDNN=0` builds it without",
         library_version_words(CUDNN_VERSION).text);
    return {"cuDNN", CUDNN_VERSION, 0, 0};
}

bool cudnn_usable(Gpu *gpu)
{
    if (gpu->cudnn || gpu->no_cudnn) return !gpu->no_cudnn;
    int version = cudnn_facts(gpu->caller.err).loaded;
    gpu->no_cudnn = version && !cudnn_supports(version, gpu->card.capability);
    if (gpu->no_cudnn)
        note("cuDNN %s has dropped the %s, so convolutions go through cuBLAS; cuDNN 9.10 would be faster",
             library_version_words(version).text, gpu->card.name);
    return version && !gpu->no_cudnn;
}
