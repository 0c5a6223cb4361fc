// The CPU's matrix product. The Makefile picks OpenBLAS or a portable loop.
#pragma once

// Row-major; `transposed` says that the memory holds the transpose of the matrix meant.
struct Matrix {
    const float *data;
    int stride;
    bool transposed;
};

// c (m x n) = a (m x k) * b (k x n), added to c if `accumulate`. Runs on the calling thread alone.
void gemm(int m, int n, int k, Matrix a, Matrix b, float *c, int c_stride, bool accumulate);
