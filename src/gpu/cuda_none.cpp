// A build without CUDA sees no GPU and uses no GPU library.
#include "gpu/system_facts.h"

void cuda_count_gpus(Facts *)
{
}

void cuda_describe_gpu(Facts *, int)
{
}

void cuda_start_gpu(Facts *)
{
}

Device *cuda_open(const Facts *, const DeviceChoice *, Error *err)
{
    fail_as(err, ERROR_GPU, "this darknet was built without CUDA");
    return nullptr;
}

LibraryFacts cublas_facts(Error *)
{
    return {"cuBLAS", 0, 0, 0};
}

LibraryFacts cudnn_facts(Error *)
{
    return {"cuDNN", 0, 0, 0};
}
