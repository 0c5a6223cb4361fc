#include "conv/conv.h"

#include <algorithm>

#include "conv/narrow.h"
#include "conv/pointwise.h"
#include "conv/winograd_gpu.h"

// Enough for the cuBLAS path to take at least one image at a time, and for cuDNN's engines to split a weight gradient.
static size_t conv_gpu_scratch(const Convolution &v)
{
    constexpr size_t SPLIT_BUDGET = 192 * MIB;
    size_t budget = (v.pass == CONV_WEIGHT_GRADIENT ? 48 : 24) * MIB;  // each branch has scratch memory of its own
    size_t patches = conv_image_patch_bytes(v), sums = conv_sum_bytes(v);
    patches = std::max(patches, std::min(patches * v.n, budget));
    return CUBLAS_SCRATCH + patches + round_up((int64_t)std::max(sums, std::min(4 * sums, SPLIT_BUDGET)), MIB);
}

Tensor plan_convolution(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches)
{
    static const Kernel KERNELS[] = {{"convolution", conv_cpu, conv_gpu, conv_gpu_prepare},
                                     {"data gradient", conv_cpu, conv_gpu, conv_gpu_prepare},
                                     {"weight gradient", conv_cpu, conv_gpu, conv_gpu_prepare}};
    const Hardware &hardware = plan->hardware;
    if (narrow_suits(hardware, v)) return plan_narrow(plan, v, t, mini_batches);
    if (mini_batches && pointwise_suits(hardware, v)) return plan_pointwise(plan, v, t, mini_batches);
    if (winograd_suits_gpu(hardware, v)) return plan_winograd(plan, v, t);
    size_t scratch = hardware.backend == BACKEND_CPU ? conv_cpu_scratch(v, hardware.processors) : conv_gpu_scratch(v);
    conv_step(plan, &KERNELS[v.pass], &v, sizeof v, v, t)->operands.out[1] = plan_bytes(plan, scratch);
    return {};
}
