// The batch-norm passes of batchnorm.h on the CPU. A task takes one part: a run of quads, small enough to stay in the
// cache while it is swept once for each vector of channels.

// This optimisation turns the product with a leaky slope into a branch, and the lanes then stay scalar.
#ifndef __clang__
#pragma GCC optimize("no-tree-pre")
#endif

#include "kernels/batchnorm.h"

typedef void (*PartFunction)(const Operands &, const EpilogueArgs &, QuadRange, int part);

static void store_partials(const Operands &o, const EpilogueArgs &a, QuadRange s, int part, const Sums &sums)
{
    float *partials = (float *)o.out[0].data + part;
    FOR_LANES(i)
    {
        partials[partial_index(o, a, s.group, 0, s.c + i)] = sums.first.v[i];
        partials[partial_index(o, a, s.group, 1, s.c + i)] = sums.second.v[i];
    }
}

enum BatchnormPass { MOMENTS, ACTIVATE, GRADIENT_SUMS, INPUT_GRADIENT };

template <BatchnormPass KIND, Family FAMILY, bool POOLS>
static HD void batchnorm_loop(const Operands &o, EpilogueArgs a, QuadRange s, int part)
{
    if constexpr (KIND == MOMENTS) store_partials(o, a, s, part, batchnorm_moments<float>(o, a, s));
    if constexpr (KIND == ACTIVATE) batchnorm_activate<float, FAMILY, POOLS>(o, a, s);
    if constexpr (KIND == GRADIENT_SUMS)
        store_partials(o, a, s, part, batchnorm_gradient_sums<float, FAMILY, POOLS>(o, a, s));
    if constexpr (KIND == INPUT_GRADIENT) batchnorm_gradient<float, FAMILY, POOLS>(o, a, s);
}

template <BatchnormPass KIND, Family FAMILY, bool POOLS>
static void batchnorm_part(const Operands &o, const EpilogueArgs &a, QuadRange s, int part)
{
    lanes_run<batchnorm_loop<KIND, FAMILY, POOLS>>(o, a, s, part);
}

static void batchnorm_all(const Step *step, Pool *pool, PartFunction range)
{
    const EpilogueArgs &a = *(const EpilogueArgs *)step->args;
    int quads = quad_count(a), per_part = (int)ceil_div(quads, a.parts);
    pool_for(pool, a.groups * a.parts, [&](int task, int) {
        int part = task % a.parts;
        QuadRange s = {task / a.parts, 0, part * per_part, min_int(quads, (part + 1) * per_part), 1};
        for (; s.c < step->operands.c; s.c += LANES) range(step->operands, a, s, part);
    });
}

template <auto prepare, auto finalize>
static void finalize_all(const Step *step)
{
    const Operands &o = step->operands;
    const EpilogueArgs &a = *(const EpilogueArgs *)step->args;
    const float *partials = (const float *)o.in[EPILOGUE_X].data;
    for (int c = 0; c < padded(o.c); c++) {
        Shares total = {};
        for (int group = 0; group < a.groups; group++) {
            double sums[2] = {};
            for (int which = 0; which < 2; which++)
                for (int part = 0; part < a.parts; part++)
                    sums[which] += partials[partial_index(o, a, group, which, c) + part];
            Shares shares = finalize(o, a, group, c, prepare(o, a, group, c), sums[0], sums[1]);
            total = {total.first + shares.first, total.second + shares.second};
        }
        shares_store(o, c, total);
    }
}

void moments_cpu(const Step *step, Pool *pool)
{
    batchnorm_all(step, pool, batchnorm_part<MOMENTS, FAMILY_LEAKY, false>);
}

void finalize_moments_cpu(const Step *step, Pool *)
{
    finalize_all<moment_factors, finalize_moments>(step);
}

void activate_cpu(const Step *step, Pool *pool)
{
    batchnorm_all(step, pool, EPILOGUE_VARIANT(step, batchnorm_part, ACTIVATE));
}

void gradient_sums_cpu(const Step *step, Pool *pool)
{
    batchnorm_all(step, pool, EPILOGUE_VARIANT(step, batchnorm_part, GRADIENT_SUMS));
}

void finalize_gradient_cpu(const Step *step, Pool *)
{
    finalize_all<normalizer_at, finalize_gradient>(step);
}

void input_gradient_cpu(const Step *step, Pool *pool)
{
    batchnorm_all(step, pool, EPILOGUE_VARIANT(step, batchnorm_part, INPUT_GRADIENT));
}
