// Matrix products through cuBLAS.
#pragma once

#include "gpu/context.h"

// One of a batch of row-major matrices; `transposed` says that the memory holds the transpose of the matrix meant.
struct GpuMatrix {
    void *data;
    Type type;
    int stride;
    bool transposed;
    size_t batch_stride;
};

// c (m x n) = a (m x k) * b (k x n), for `batch` of each. Sums are in fp32, and fp32 operands are not rounded to TF32.
struct Product {
    int m, n, k, batch;
    GpuMatrix a, b, c;
    bool accumulate;
    void *scratch;
    size_t scratch_bytes;
};

// Does nothing if it is open already.
bool cublas_open(Gpu *gpu);
void cublas_close(Gpu *gpu);

bool cublas_multiply(Gpu *gpu, const Product &p);
