#include <cblas.h>

#include "conv/gemm.h"

void gemm(int m, int n, int k, Matrix a, Matrix b, float *c, int c_stride, bool accumulate)
{
    // Our own threads divide the work, by shape alone, so that results do not depend on their number.
    [[maybe_unused]] static const bool single_threaded = (openblas_set_num_threads(1), true);
    cblas_sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans, b.transposed ? CblasTrans : CblasNoTrans, m, n,
                k, 1, a.data, a.stride, b.data, b.stride, accumulate ? 1 : 0, c, c_stride);
}
