#include "conv/matmul.h"

#include "conv/conv.h"
#include "conv/gemm.h"

static void matmul_cpu(const Step *step, Pool *pool)
{
    constexpr int ROWS_PER_TASK = 16 * GEMM_ROWS;
    const Matmul &p = *(const Matmul *)step->args;
    const Tensor &a = step->operands.in[0], &b = step->operands.in[1], &c = matmul_result(step);
    int tasks_per_image = (int)ceil_div(p.m, ROWS_PER_TASK);
    pool_for(pool, c.n * tasks_per_image, [&](int task, int) {
        size_t image = task / tasks_per_image, row = (size_t)(task % tasks_per_image) * ROWS_PER_TASK;
        const float *rows = (const float *)a.data + image * p.a.image_stride + row * (p.a.transposed ? 1 : a.stride);
        gemm(min_int(ROWS_PER_TASK, p.m - (int)row), p.n, p.k, {rows, a.stride, p.a.transposed},
             {(const float *)b.data + image * p.b.image_stride, b.stride, p.b.transposed},
             (float *)c.data + image * p.c.image_stride + row * c.stride, c.stride, p.accumulate);
    });
}

static int rows_of(const Matrices &m)
{
    return m.transposed ? m.tensor.c : m.tensor.w;
}

static int columns_of(const Matrices &m)
{
    return m.transposed ? m.tensor.w : m.tensor.c;
}

static Step *add_step(Plan *plan, const Matrices &a, const Matrices &b, const Matrices &c, bool accumulate)
{
    static const Kernel MATMUL = {"matrix product", matmul_cpu, matmul_gpu, matmul_gpu_prepare};
    Matmul p = {rows_of(a), columns_of(b), columns_of(a), a, b, c, accumulate};
    Step *step = plan_step(plan, &MATMUL, &p, sizeof p);
    step->flops = 2.0 * c.tensor.n * p.m * p.n * p.k;
    step->operands.in[0] = a.tensor;
    step->operands.in[1] = b.tensor;
    if (plan->hardware.backend == BACKEND_GPU) step->operands.out[1] = plan_bytes(plan, CUBLAS_SCRATCH);
    return step;
}

Tensor plan_matmul(Plan *plan, const Matrices &a, const Matrices &b, Type type)
{
    Tensor c = plan_tensor(plan, a.tensor.n, {1, rows_of(a), columns_of(b)}, type);
    add_step(plan, a, b, matrices_of(c), false)->operands.out[0] = c;
    return c;
}

void plan_matmul_add(Plan *plan, const Matrices &a, const Matrices &b, const Matrices &c)
{
    step_yield(add_step(plan, a, b, c, true), c.tensor);
}
