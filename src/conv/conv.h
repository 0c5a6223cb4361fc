// The passes of a convolution, as steps of a plan.
#pragma once

#include "plan/convolution.h"

// Each appends the step for v.pass, with the operands of ConvOperands. The second is for one channel per group.
Step *plan_convolution(Plan *plan, const Convolution &v, Tensor first, Tensor second, Tensor result);
Step *plan_depthwise(Plan *plan, const Convolution &v, Tensor first, Tensor second, Tensor result);

// The bytes of scratch memory that conv_cpu needs.
size_t conv_cpu_scratch(const Convolution &v, int threads);

// The cuBLAS path divides its scratch memory into this, fp32 sums of the weight gradient, and patches.
constexpr size_t CUBLAS_SCRATCH = 8 * MIB;

inline size_t conv_image_patch_bytes(const Convolution &v)
{
    return (size_t)v.out_h * v.out_w * v.groups * conv_depth(v) * type_bytes((Type)v.type);
}

void conv_cpu(const Step *step, Pool *pool);
void conv_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void conv_gpu_prepare(Step *step, Gpu *gpu) GPU_FUNCTION;
