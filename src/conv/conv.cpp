#include "conv/conv.h"

#include <algorithm>

#include "conv/depthwise.h"

// Enough for the cuBLAS path to take at least one image at a time, and for cuDNN's engines to split a weight gradient.
static size_t conv_gpu_scratch(const Convolution &v)
{
    constexpr size_t PATCH_BUDGET = 48 * MIB, SPLIT_BUDGET = 192 * MIB;
    size_t patches = conv_image_patch_bytes(v), sums = conv_weight_count(v) * sizeof(float);
    patches = std::max(patches, std::min(patches * v.n, PATCH_BUDGET));
    return CUBLAS_SCRATCH + patches + round_up((int64_t)std::max(sums, std::min(4 * sums, SPLIT_BUDGET)), MIB);
}

Step *plan_convolution(Plan *plan, const Convolution &v, Tensor first, Tensor second, Tensor result)
{
    static const Kernel KERNELS[] = {{"convolution", conv_cpu, conv_gpu, conv_gpu_prepare},
                                     {"data gradient", conv_cpu, conv_gpu, conv_gpu_prepare},
                                     {"weight gradient", conv_cpu, conv_gpu, conv_gpu_prepare}};
    const Hardware &hardware = plan->hardware;
    size_t scratch = hardware.backend == BACKEND_CPU ? conv_cpu_scratch(v, hardware.processors) : conv_gpu_scratch(v);
    Step *step = plan_step(plan, &KERNELS[v.pass], &v, sizeof v);
    step->operands = {0, 0, 0, 0, {first, second}, {result, plan_bytes(plan, scratch)}, {}, {}};
    return step;
}

Step *plan_depthwise(Plan *plan, const Convolution &v, Tensor first, Tensor second, Tensor result)
{
    static const Kernel KERNELS[] = {
        {"depthwise", elementwise_cpu<depthwise_forward>, depthwise_forward_gpu, nullptr},
        {"depthwise data gradient", elementwise_cpu<depthwise_data_gradient>, depthwise_data_gradient_gpu, nullptr},
        {"depthwise weight gradient", elementwise_cpu<depthwise_weight_gradient>, depthwise_weight_gradient_gpu,
         nullptr}};
    Step *step = plan_step(plan, &KERNELS[v.pass], &v, sizeof v);
    step->operands.in[0] = first;
    step->operands.in[1] = second;
    step_yield(step, result);
    return step;
}
