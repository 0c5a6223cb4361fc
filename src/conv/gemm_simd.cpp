// The matrix product in vector registers. A panel of b, a few registers wide, is packed so that it stays in the
// cache, and is multiplied by a few rows of a at a time, which are read where they lie. Each element of c is summed in
// the order of k, so it does not depend on m, n or its place.
#include "conv/gemm.h"
#include "conv/simd.h"

constexpr int ROWS = GEMM_ROWS, PANEL_DEPTH = 256;

// The registers that a panel is wide. AVX-512 has 32 registers, and the others at least 16.
constexpr int panel_vectors(int width)
{
    return width == 16 ? 4 : 2;
}

// c (rows x columns) = a (rows x depth) * b (depth x columns), added to c if `add`.
struct Panel {
    int rows, columns, depth;
    const float *a;
    size_t a_row_step, a_depth_step;
    const float *b;  // readable up to a whole number of vectors
    size_t b_stride;
    float *c;
    size_t c_stride;
    bool add;
};

template <int WIDTH, int VECTORS>
HD void multiply_rows(const Panel &p, int first, float *c, size_t c_stride)
{
    const float *rows[ROWS], *b = p.b;
    Floats<WIDTH> sums[ROWS][VECTORS], line[VECTORS];
    EACH for (int i = 0; i < ROWS; i++)
    {
        rows[i] = p.a + min_int(first + i, p.rows - 1) * p.a_row_step;
        EACH for (int j = 0; j < VECTORS; j++)
        {
            sums[i][j] = Floats<WIDTH>{};
            __builtin_prefetch(c + i * c_stride + j * WIDTH);
        }
    }
    for (size_t at = 0, end = p.depth * p.a_depth_step; at < end; at += p.a_depth_step, b += p.b_stride) {
        EACH for (int j = 0; j < VECTORS; j++) simd_read(&line[j], b + j * WIDTH);
        EACH for (int i = 0; i < ROWS; i++) EACH for (int j = 0; j < VECTORS; j++) sums[i][j] += rows[i][at] * line[j];
    }
    EACH for (int i = 0; i < ROWS; i++) EACH for (int j = 0; j < VECTORS; j++)
    {
        float *out = c + i * c_stride + j * WIDTH;
        if (p.add) simd_read(&line[j], out), sums[i][j] += line[j];
        simd_write(out, sums[i][j]);
    }
}

static void copy_block(float *to, size_t to_stride, const float *from, size_t from_stride, int rows, int columns)
{
    for (int i = 0; i < rows; i++) memcpy(to + i * to_stride, from + i * from_stride, columns * sizeof(float));
}

// A block that overhangs c is computed in a spare one.
template <int WIDTH, int VECTORS>
HD void multiply_panel(const Panel &p)
{
    constexpr int COLUMNS = VECTORS * WIDTH;
    if constexpr (VECTORS > 1)
        if (p.columns <= COLUMNS - WIDTH) return multiply_panel<WIDTH, VECTORS - 1>(p);
    alignas(64) float spare[ROWS * COLUMNS] = {};
    for (int first = 0; first < p.rows; first += ROWS) {
        int rows = min_int(ROWS, p.rows - first);
        bool whole = rows == ROWS && p.columns == COLUMNS;
        float *c = p.c + first * p.c_stride;
        if (!whole && p.add) copy_block(spare, COLUMNS, c, p.c_stride, rows, p.columns);
        multiply_rows<WIDTH, VECTORS>(p, first, whole ? c : spare, whole ? p.c_stride : COLUMNS);
        if (!whole) copy_block(c, p.c_stride, spare, COLUMNS, rows, p.columns);
    }
}

struct Multiply {
    template <int WIDTH>
    static HD void run(const Panel &p)
    {
        multiply_panel<WIDTH, panel_vectors(WIDTH)>(p);
    }
};

// Copies depth x columns of b into rows of a panel's full width, and fills the last vector of each with zeros.
struct Pack {
    template <int WIDTH>
    static HD void run(float *panel, Matrix b, int depth, int columns)
    {
        constexpr size_t STRIDE = panel_vectors(WIDTH) * WIDTH;
        size_t stride = b.stride;
        int whole_columns = columns / WIDTH * WIDTH, whole_depth = b.transposed ? depth / WIDTH * WIDTH : depth;
        if (b.transposed) {
            for (int j = 0; j < whole_columns; j += WIDTH)
                for (int k = 0; k < whole_depth; k += WIDTH)
                    simd_transpose<WIDTH>(panel + k * STRIDE + j, STRIDE, b.data + j * stride + k, stride);
        } else {
            for (int k = 0; k < depth; k++)
                EACH for (size_t j = 0; j < STRIDE; j += WIDTH) if ((int)j < whole_columns)
                    memcpy(panel + k * STRIDE + j, b.data + k * stride + j, sizeof(Floats<WIDTH>));
        }
        for (int k = 0; k < depth; k++) {
            if (whole_columns < columns) simd_write(panel + k * STRIDE + whole_columns, Floats<WIDTH>{});
            for (int j = k < whole_depth ? whole_columns : 0; j < columns; j++)
                panel[k * STRIDE + j] = b.data[b.transposed ? j * stride + k : k * stride + j];
        }
    }
};

static const float *matrix_at(const Matrix &m, size_t row, size_t column)
{
    return m.data + (m.transposed ? column * m.stride + row : row * m.stride + column);
}

void gemm(int m, int n, int k, Matrix a, Matrix b, float *c, int c_stride, bool accumulate)
{
    alignas(64) float packed[PANEL_DEPTH * panel_vectors(16) * 16];
    int width = panel_vectors(simd_width) * simd_width;
    size_t a_row_step = a.transposed ? 1 : a.stride, a_depth_step = a.transposed ? a.stride : 1;
    for (int column = 0; column < n; column += width) {
        for (int first = 0; first < k; first += PANEL_DEPTH) {
            Panel p = {m,
                       min_int(width, n - column),
                       min_int(PANEL_DEPTH, k - first),
                       matrix_at(a, 0, first),
                       a_row_step,
                       a_depth_step,
                       packed,
                       (size_t)width,
                       c + column,
                       (size_t)c_stride,
                       accumulate || first > 0};
            simd_run<Pack>(+packed, Matrix{matrix_at(b, first, column), b.stride, b.transposed}, p.depth, p.columns);
            simd_run<Multiply>(p);
        }
    }
}
