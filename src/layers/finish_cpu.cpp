// The sweeps of finish_math.h on the CPU. A task takes one part: a run of quads, small enough to stay in the cache
// while it is swept once for each vector of channels.
#include "layers/finish.h"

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

CPU_CLONES static void moments_part(const Operands &o, const FinishArgs &a, Sweep s, int part)
{
    store_partials(o, a, s, part, sweep_moments<float>(o, a, s));
}

template <typename T, bool LEAKY, bool POOLS>
CPU_CLONES static void activate_part(const Operands &o, const FinishArgs &a, Sweep s, int)
{
    sweep_activate<T, LEAKY, POOLS>(o, a, s);
}

template <typename T, bool LEAKY, bool POOLS>
CPU_CLONES static void gradient_sums_part(const Operands &o, const FinishArgs &a, Sweep s, int part)
{
    store_partials(o, a, s, part, sweep_gradient_sums<T, LEAKY, POOLS>(o, a, s));
}

template <typename T, bool LEAKY, bool POOLS>
CPU_CLONES static void input_gradient_part(const Operands &o, const FinishArgs &a, Sweep s, int)
{
    sweep_gradient<T, LEAKY, POOLS>(o, a, s);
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
    sweep_all(step, pool, moments_part);
}

void settle_moments_cpu(const Step *step, Pool *)
{
    settle_all<settle_moments>(step);
}

void activate_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, FINISH_VARIANT(step, activate_part, float));
}

void gradient_sums_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, FINISH_VARIANT(step, gradient_sums_part, float));
}

void settle_gradient_cpu(const Step *step, Pool *)
{
    settle_all<settle_gradient>(step);
}

void input_gradient_cpu(const Step *step, Pool *pool)
{
    sweep_all(step, pool, FINISH_VARIANT(step, input_gradient_part, float));
}
