// Matrix products of activations, one for each image, as steps of a plan.
#pragma once

#include "plan/plan.h"

// A matrix for each image, whose rows are pixels and whose columns are channels, or the other way round.
struct Matrices {
    Tensor tensor;        // one pixel high
    size_t image_stride;  // elements
    bool transposed;
};

inline Matrices matrices_of(Tensor t)
{
    t.w *= t.h;
    t.h = 1;
    return {t, (size_t)t.w * t.stride, false};
}

// Of matrices that are not transposed.
inline Matrices matrix_rows(Matrices m, int first, int count)
{
    m.tensor.offset += (size_t)first * m.tensor.stride * type_bytes(m.tensor.type);
    m.tensor.w = count;
    return m;
}

inline Matrices matrix_transposed(Matrices m)
{
    m.transposed = !m.transposed;
    return m;
}

// Appends the step for a * b, and returns that as a new tensor, in fp32 or in the type of the factors. Its padding is
// left unwritten.
Tensor plan_matmul(Plan *plan, const Matrices &a, const Matrices &b, Type type = TYPE_F32);

// Appends the step for c += a * b, where c is not transposed, and is in fp32 or in the type of the factors.
void plan_matmul_add(Plan *plan, const Matrices &a, const Matrices &b, const Matrices &c);

// The step's arguments: c (m x n) = a (m x k) * b (k x n). The factors are in[0] and in[1], and out[1] is scratch
// memory.
struct Matmul {
    int m, n, k;
    Matrices a, b, c;  // for their layout; the addresses are in the operands
    bool accumulate;
};

// A result that is added to is only a part of its buffer.
inline const Tensor &matmul_result(const Step *step)
{
    return ((const Matmul *)step->args)->accumulate ? step->operands.results.item[0].tensor : step->operands.out[0];
}

void matmul_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void matmul_gpu_prepare(Step *step, Gpu *gpu) GPU_FUNCTION;
