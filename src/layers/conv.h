// The kernels behind [convolutional].
#pragma once

#include "plan/convolution.h"

// The scratch memory of one pass: on the CPU for `threads`, and on a GPU for cuDNN or cuBLAS.
size_t conv_cpu_scratch(const Convolution &v, int threads);
size_t conv_gpu_scratch(const Convolution &v);

// The cuBLAS path divides its scratch memory into this, fp32 sums of the weight gradient, and patches.
constexpr size_t CUBLAS_SCRATCH = 8 * MIB;

inline size_t conv_image_patch_bytes(const Convolution &v)
{
    return (size_t)v.out_h * v.out_w * v.groups * conv_depth(v) * type_bytes((Type)v.type);
}

void conv_cpu(const Step *step, Pool *pool);
void conv_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void conv_gpu_prepare(Step *step, Gpu *gpu) GPU_FUNCTION;
