#include "conv/matmul.h"
#include "gpu/cublas.h"

static GpuMatrix gpu_matrix(const Tensor &t, const Matrices &layout)
{
    return {t.data, t.type, t.stride, layout.transposed, layout.image_stride};
}

void matmul_gpu_prepare(Step *, Gpu *gpu)
{
    cublas_open(gpu);
}

void matmul_gpu(const Step *step, Gpu *gpu)
{
    const Matmul &p = *(const Matmul *)step->args;
    const Operands &o = step->operands;
    cublas_multiply(gpu, {p.m, p.n, p.k, o.in[0].n, gpu_matrix(o.in[0], p.a), gpu_matrix(o.in[1], p.b),
                          gpu_matrix(matmul_result(step), p.c), p.accumulate, o.out[1].data, tensor_bytes(o.out[1])});
}
