// The CPU's matrix product. The Makefile picks our own or OpenBLAS's.
#pragma once

// Row-major; `transposed` says that the memory holds the transpose of the matrix meant.
struct Matrix {
    const float *data;
    int stride;
    bool transposed;
};

// A product is quickest if m is a multiple of this.
constexpr int GEMM_ROWS = 6;

// c (m x n) = a (m x k) * b (k x n), added to c if `accumulate`. Runs on the calling thread alone.
void gemm(int m, int n, int k, Matrix a, Matrix b, float *c, int c_stride, bool accumulate);
