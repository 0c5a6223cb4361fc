// A build without cuDNN has no engine for any convolution, so all go through cuBLAS.
#include "gpu/cudnn.h"

LibraryFacts cudnn_facts(Error *)
{
    return {"cuDNN", 0, 0, 0};
}

CudnnConv *cudnn_choose(Gpu *, const Convolution &, const ConvOperands &, Rival)
{
    return nullptr;
}

bool cudnn_run(Gpu *gpu, const CudnnConv *, const ConvOperands &)
{
    return fail_as(gpu->caller.err, ERROR_GPU, "this darknet was built without cuDNN");
}

void cudnn_remember(Gpu *)
{
}

const char *cudnn_tuning(Device *, Arena *, Error *)
{
    return "";
}

bool cudnn_adopt_tuning(Device *, const char *tuning, Error *)
{
    return !*tuning;
}

void cudnn_close(Gpu *)
{
}
