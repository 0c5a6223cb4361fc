// The softmax over all channels of a pixel, here called a row, for rows that are long. A team of threads shares a row:
// a warp on a GPU, and one thread on the CPU. Each pass after the first finds the row in the cache, so the kernels move
// each operand once and are bandwidth bound. The step's argument is a factor on the scores, and its result is out[0].
#pragma once

#include "plan/vec.h"

struct OneThread {
    static constexpr int SIZE = 1;
    int member;

    HD float sum(float x) const
    {
        return x;
    }
    HD float max(float x) const
    {
        return x;
    }
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): `c` is a name
#define FOR_OWN_VECTORS(c, team, end) for (int c = (team).member * LANES; c < (end); c += (team).SIZE * LANES)

// The padding of a product's result holds anything, so `absent` takes its place.
HD Vec row_vector(const Tensor &t, size_t row, int c, float absent)
{
    Vec x = vec_load(t, element(t, row, c));
    if (t.c - c < LANES) FOR_LANES(i) x.v[i] = c + i < t.c ? x.v[i] : absent;
    return x;
}

HD float lanes_sum(const Vec &x)
{
    float sum = 0;
    FOR_LANES(i) sum += x.v[i];
    return sum;
}

// in[0] has the scores.
template <typename Team>
HD void softmax_row(const Operands &o, float scale, size_t row, Team team)
{
    Vec tops = vec_splat(-INFINITY), sums = {};
    FOR_OWN_VECTORS(c, team, o.c)
    {
        Vec x = row_vector(o.in[0], row, c, -INFINITY);
        FOR_LANES(i) tops.v[i] = max_float(tops.v[i], x.v[i]);
    }
    float top = -INFINITY;
    FOR_LANES(i) top = max_float(top, tops.v[i]);
    top = team.max(top);
    FOR_OWN_VECTORS(c, team, o.c)
    {
        Vec x = row_vector(o.in[0], row, c, -INFINITY);
        FOR_LANES(i) sums.v[i] += quick_exp(scale * (x.v[i] - top));
    }
    float inverse = 1 / team.sum(lanes_sum(sums));
    FOR_OWN_VECTORS(c, team, o.c)
    {
        Vec x = row_vector(o.in[0], row, c, -INFINITY);
        FOR_LANES(i) x.v[i] = inverse * quick_exp(scale * (x.v[i] - top));
        vec_store(o.out[0], element(o.out[0], row, c), x);
    }
}

// in[0] is the gradient of the softmax p, and in[1] is p. That of the scores is scale * p * (dp - sum of p * dp).
template <typename Team>
HD void softmax_gradient_row(const Operands &o, float scale, size_t row, Team team)
{
    Vec sums = {};
    FOR_OWN_VECTORS(c, team, o.c)
    {
        Vec dp = row_vector(o.in[0], row, c, 0), p = row_vector(o.in[1], row, c, 0);
        FOR_LANES(i) sums.v[i] += p.v[i] * dp.v[i];
    }
    float mean = team.sum(lanes_sum(sums));
    FOR_OWN_VECTORS(c, team, o.c)
    {
        Vec dp = row_vector(o.in[0], row, c, 0), p = row_vector(o.in[1], row, c, 0);
        FOR_LANES(i) p.v[i] *= scale * (dp.v[i] - mean);
        vec_store(o.out[0], element(o.out[0], row, c), p);
    }
}

template <auto row_function>
void rows_cpu(const Step *step, Pool *pool)
{
    constexpr int ROWS_PER_TASK = 64;
    const Operands &o = step->operands;
    size_t rows = tensor_pixels(o.out[0]);
    pool_for(pool, (int)ceil_div((int64_t)rows, ROWS_PER_TASK), [&](int task, int) {
        for (size_t row = (size_t)task * ROWS_PER_TASK; row < rows && row / ROWS_PER_TASK == (size_t)task; row++)
            lanes_run<row_function>(o, *(const float *)step->args, row, OneThread{0});
    });
}

void softmax_rows_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void softmax_gradient_rows_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
