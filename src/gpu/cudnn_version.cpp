// Which cuDNN is installed, and whether it can be used.
#include <cudnn_graph.h>
#include <stdio.h>

#include "gpu/cudnn.h"
#include "gpu/diagnosis.h"
#include "gpu/library.h"

// cuDNN loads its parts, and the cuBLASLt of its own CUDA version, when it first needs them, and aborts the process if
// one is missing. So they are loaded here, where that is an error like any other.
LibraryFacts cudnn_facts(Error *err)
{
    struct {
        LIBRARY_POINTER(cudnnGetVersion)
        LIBRARY_POINTER(cudnnGetCudartVersion)
    } functions = {}, *table = &functions;
    const Symbol symbols[] = {LIBRARY_SYMBOL(cudnnGetVersion) LIBRARY_SYMBOL(cudnnGetCudartVersion)};
    LibraryFacts facts = {"cuDNN", CUDNN_VERSION, 0, 0};
    if (!library_open("libcudnn.so.9", symbols, COUNT_OF(symbols), err) ||
        !library_open("libcudnn_graph.so.9", nullptr, 0, err))
        return facts;
    facts.cuda = (int)table->cudnnGetCudartVersion();
    char cublas_lt[32];
    snprintf(cublas_lt, sizeof cublas_lt, "libcublasLt.so.%d", facts.cuda / 1000);
    if (library_open(cublas_lt, nullptr, 0, err))
        facts.loaded = (int)table->cudnnGetVersion();
    else
        fail(err, "  the cuDNN that is installed is for CUDA %d, and needs that; darknet was built with CUDA %d",
             facts.cuda / 1000, CUDART_VERSION / 1000);
    return facts;
}

bool cudnn_runs_on(const Card *card, Error *err)
{
    int version = cudnn_facts(err).loaded;
    return version && (cudnn_supports(version, card->capability) ||
                       fail(err, "cuDNN %s has dropped the %s; install cuDNN 9.10, the last for it",
                            library_version_words(version).text, card->name));
}
