// A matrix product for machines without OpenBLAS: a strip of b is packed once, and then multiplied by a few rows of a
// at a time, with the sums in registers.
#include "layers/gemm.h"
#include "plan/vec.h"

constexpr int ROWS = 4, COLUMNS = 16, DEPTH = 256;

static inline float matrix_at(const Matrix &m, int row, int column)
{
    return m.transposed ? m.data[(size_t)column * m.stride + row] : m.data[(size_t)row * m.stride + column];
}

struct Strip {
    int first_k, depth, first_column, columns;
    float b[DEPTH][COLUMNS];
};

CPU_CLONES static void multiply_strip(int m, const Matrix &a, const Strip &strip, float *c, int c_stride, bool add)
{
    for (int row = 0; row < m; row += ROWS) {
        float sums[ROWS][COLUMNS] = {};
        for (int k = 0; k < strip.depth; k++) {
            for (int i = 0; i < ROWS; i++) {
                float factor = matrix_at(a, min_int(row + i, m - 1), strip.first_k + k);
                for (int j = 0; j < COLUMNS; j++) sums[i][j] += factor * strip.b[k][j];
            }
        }
        for (int i = 0; i < min_int(ROWS, m - row); i++) {
            float *out = c + (size_t)(row + i) * c_stride + strip.first_column;
            for (int j = 0; j < strip.columns; j++) out[j] = add ? out[j] + sums[i][j] : sums[i][j];
        }
    }
}

void gemm(int m, int n, int k, Matrix a, Matrix b, float *c, int c_stride, bool accumulate)
{
    Strip strip;
    for (strip.first_k = 0; strip.first_k < k; strip.first_k += DEPTH) {
        strip.depth = min_int(DEPTH, k - strip.first_k);
        for (strip.first_column = 0; strip.first_column < n; strip.first_column += COLUMNS) {
            strip.columns = min_int(COLUMNS, n - strip.first_column);
            for (int i = 0; i < strip.depth; i++)
                for (int j = 0; j < COLUMNS; j++)
                    strip.b[i][j] = j < strip.columns ? matrix_at(b, strip.first_k + i, strip.first_column + j) : 0;
            multiply_strip(m, a, strip, c, c_stride, accumulate || strip.first_k > 0);
        }
    }
}
