// The optimiser: SGD with momentum, in three steps that end every pass.
#pragma once

#include "net/lower.h"
#include "plan/formula.h"

// How one line of parameters is updated.
struct Rule {
    ParamRole role;
    bool frozen;
    uint16_t layer;
    int blind_until;  // up to this iteration its gradient counts as 0
};

struct UpdateArgs {
    float momentum, decay;
    float images;        // per update
    float rolling_keep;  // what the rolling statistics keep of themselves over a whole iteration
    int vector_lines;    // the lines before the weights
    int tally_floats;    // that follow the guard
    bool scales_loss;
};

enum { UPDATE_PASS, UPDATE_RULES, UPDATE_GRADIENT, UPDATE_GUARD };  // in
enum { COLLECT_VECTORS = UPDATE_GUARD + 1, COLLECT_WEIGHTS };       // in, of collect
enum { APPLY_PARAMS = UPDATE_GUARD + 1 };                           // in, of apply; its out[0] is the momentum

// In fp16 the loss scale is halved after an overflow, and doubled after this many updates without one.
constexpr int LOSS_SCALE_PATIENCE = 200;
constexpr float FIRST_LOSS_SCALE = 4, LEAST_LOSS_SCALE = 1.f / 1024, MOST_LOSS_SCALE = 1024;

// Guard::overflow for a head's loss, which may be infinite although its gradient is not.
constexpr int OVERFLOW_OF_LOSS = INT32_MAX;

// A tally counts as infinite from here on, so that the host can add up a batch's worth of the others.
constexpr float LARGEST_TALLY = 1e30f;

HD bool is_statistic(ParamRole role)
{
    return role == PARAM_MEANS || role == PARAM_VARIANCES;
}

// The places share the heads' tallies out between them.
HD void watch_tallies(const Operands &o, const UpdateArgs &a, Place at, Guard *guard)
{
    constexpr int PLACES_PER_LINE = PARAM_LINE / LANES;
    const float *tallies = (const float *)(guard + 1);
    for (int i = (int)at.pixel * PLACES_PER_LINE + at.c / LANES; i < a.tally_floats; i += o.h * PLACES_PER_LINE)
        if (!(fabsf(tallies[i]) < LARGEST_TALLY)) atomic_raise(&guard->overflow, OVERFLOW_OF_LOSS);
}

// Adds this pass's gradient to the iteration's, and raises the guard if that or a loss is not finite.
HD Vec collect_formula(const Operands &o, const UpdateArgs &a, Place at)
{
    const Pass &pass = *(const Pass *)o.in[UPDATE_PASS].data;
    Guard *guard = (Guard *)o.in[UPDATE_GUARD].data;
    Rule rule = ((const Rule *)o.in[UPDATE_RULES].data)[at.pixel];
    size_t i = at.pixel * PARAM_LINE + at.c;
    Vec g = at.y < a.vector_lines ? vec_load(o.in[COLLECT_VECTORS], i) : vec_load(o.in[COLLECT_WEIGHTS], i);
    if (!is_statistic(rule.role)) g = pass.iteration <= rule.blind_until ? Vec{} : vec_scaled(g, 1 / guard->loss_scale);
    if (pass.first_mini_batch > 0) vec_add(&g, vec_load(o.in[UPDATE_GRADIENT], i));
    bool finite = true;
    FOR_LANES(k) finite &= isfinite(g.v[k]);
    if (!finite) atomic_raise(&guard->overflow, rule.layer + 1);
    watch_tallies(o, a, at, guard);
    return g;
}

// velocity = momentum * velocity + gradient - decay * images * value, and value += rate / images * velocity. Only
// weights decay. The results are the parameters and their copy for the convolutions.
HD Vec apply_formula(const Operands &o, const UpdateArgs &a, Place at)
{
    const Pass &pass = *(const Pass *)o.in[UPDATE_PASS].data;
    Rule rule = ((const Rule *)o.in[UPDATE_RULES].data)[at.pixel];
    size_t i = at.pixel * PARAM_LINE + at.c;
    Vec value = vec_load(o.in[APPLY_PARAMS], i);
    if (!pass.last || rule.frozen || ((const Guard *)o.in[UPDATE_GUARD].data)->overflow) return value;
    Vec g = vec_load(o.in[UPDATE_GRADIENT], i);
    if (is_statistic(rule.role)) {
        vec_add(&g, vec_scaled(value, a.rolling_keep));
        return g;
    }
    Vec velocity = vec_load(o.out[0], i);
    float decay = rule.role == PARAM_WEIGHTS ? a.decay * a.images : 0;
    FOR_LANES(k) velocity.v[k] = a.momentum * velocity.v[k] + g.v[k] - decay * value.v[k];
    vec_store(o.out[0], i, velocity);
    vec_add(&value, vec_scaled(velocity, pass.rate / a.images));
    return value;
}

// Has one place and no result: it readies the guard for the next iteration.
HD Vec guard_formula(const Operands &o, const UpdateArgs &a, Place)
{
    Guard *guard = (Guard *)o.out[0].data;
    if (!((const Pass *)o.in[UPDATE_PASS].data)->last) return {};
    guard->skipped = guard->overflow;
    guard->overflow = 0;
    guard->clean_updates = guard->skipped ? 0 : (guard->clean_updates + 1) % LOSS_SCALE_PATIENCE;
    if (a.scales_loss && guard->clean_updates == 0)
        guard->loss_scale =
            clamp_float(guard->loss_scale * (guard->skipped ? 0.5f : 2), LEAST_LOSS_SCALE, MOST_LOSS_SCALE);
    return {};
}

// One for each line of the parameters; null after a fault.
Rule *update_rules(const Network *net, Arena *arena, Error *err);

Guard update_first_guard(Type type);

// Appends the three steps.
void update_lower(const Network *net, Lowering *lw);

void collect_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void apply_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void guard_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
