// The sweeps of sweep.h on the CPU. A task takes one part: a run of quads, small enough to stay in the cache
// while it is swept once for each vector of channels.

// This optimisation turns the product with a leaky slope into a branch, and the lanes then stay scalar.
#ifndef __clang__
#pragma GCC optimize("no-tree-pre")
#endif

#include "kernels/sweep.h"

typedef void (*PartSweep)(const Operands &, const FinishArgs &, Sweep, int part);

static void store_partials(const Operands &o, const FinishArgs &a, Sweep s, int part, const Sums &sums)
{
    float *partials = (float *)o.out[0].data + part;
    FOR_LANES(i)
    {
        partials[partial_index(o, a, s.group, 0, s.c + i)] = sums.first.v[i];
        partials[partial_index(o, a, s.group, 1, s.c + i)] = sums.second.v[i];
    }
}

enum SweepKind { MOMENTS, ACTIVATE, GRADIENT_SUMS, INPUT_GRADIENT };

// The lanes vectorise only if the activation is a constant, so each of the usual ones has its own loop.
constexpr int ANY_ACTIVATION = -1;

template <SweepKind KIND, int ACTIVATION, bool LEAKY, bool POOLS>
static HD void sweep_loop(const Operands &o, FinishArgs a, Sweep s, int part)
{
    if constexpr (ACTIVATION != ANY_ACTIVATION) a.activation = (Activation)ACTIVATION;
    if constexpr (KIND == MOMENTS) store_partials(o, a, s, part, sweep_moments<float>(o, a, s));
    if constexpr (KIND == ACTIVATE) sweep_activate<float, LEAKY, POOLS>(o, a, s);
    if constexpr (KIND == GRADIENT_SUMS)
        store_partials(o, a, s, part, sweep_gradient_sums<float, LEAKY, POOLS>(o, a, s));
    if constexpr (KIND == INPUT_GRADIENT) sweep_gradient<float, LEAKY, POOLS>(o, a, s);
}

template <SweepKind KIND, int ACTIVATION, bool LEAKY, bool POOLS>
static void sweep_part(const Operands &o, const FinishArgs &a, Sweep s, int part)
{
    lanes_run<sweep_loop<KIND, ACTIVATION, LEAKY, POOLS>>(o, a, s, part);
}

template <SweepKind KIND>
static PartSweep sweep_for(const Step *step)
{
    Activation activation = ((const FinishArgs *)step->args)->activation;
    bool pools = any_pooled(step->operands);
    if (activation == ACT_MISH) return sweep_part<KIND, ACT_MISH, false, false>;
    if (activation == ACT_SWISH) return sweep_part<KIND, ACT_SWISH, false, false>;
    if (!activation_is_leaky(activation)) return sweep_part<KIND, ANY_ACTIVATION, false, false>;
    if (pools && activation == ACT_LEAKY) return sweep_part<KIND, ACT_LEAKY, true, true>;
    if (pools) return sweep_part<KIND, ANY_ACTIVATION, true, true>;
    if (activation == ACT_LEAKY) return sweep_part<KIND, ACT_LEAKY, true, false>;
    if (activation == ACT_LINEAR) return sweep_part<KIND, ACT_LINEAR, true, false>;
    return sweep_part<KIND, ANY_ACTIVATION, true, false>;
}

static void sweep_all(const Step *step, Pool *pool, PartSweep sweep)
{
    const FinishArgs &a = *(const FinishArgs *)step->args;
    int quads = quad_count(a), per_part = (int)ceil_div(quads, a.parts);
    pool_for(pool, a.groups * a.parts, [&](int task, int) {
        int part = task % a.parts;
        Sweep s = {task / a.parts, 0, part * per_part, min_int(quads, (part + 1) * per_part), 1};
        for (; s.c < step->operands.c; s.c += LANES) sweep(step->operands, a, s, part);
    });
}

template <auto settle>
static void settle_all(const Step *step)
{
    const Operands &o = step->operands;
    const FinishArgs &a = *(const FinishArgs *)step->args;
    const float *partials = (const float *)o.in[FINISH_X].data;
    for (int c = 0; c < padded(o.c); c++) {
        Shares total = {};
        for (int group = 0; group < a.groups; group++) {
            double sums[2] = {};
            for (int which = 0; which < 2; which++)
                for (int part = 0; part < a.parts; part++)
                    sums[which] += partials[partial_index(o, a, group, which, c) + part];
            Shares shares = settle(o, a, group, c, sums[0], sums[1]);
            total = {total.first + shares.first, total.second + shares.second};
        }
        shares_store(o, c, total);
    }
}

void moments_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, sweep_part<MOMENTS, ANY_ACTIVATION, true, false>);
}

void settle_moments_cpu(const Step *step, Pool *)
{
    settle_all<settle_moments>(step);
}

void activate_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, sweep_for<ACTIVATE>(step));
}

void gradient_sums_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, sweep_for<GRADIENT_SUMS>(step));
}

void settle_gradient_cpu(const Step *step, Pool *)
{
    settle_all<settle_gradient>(step);
}

void input_gradient_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, sweep_for<INPUT_GRADIENT>(step));
}
