// The optimiser: SGD with momentum, or Adam, in three steps that end every pass.
#pragma once

#include <float.h>

#include "net/lower.h"
#include "plan/formula.h"

// How one line of parameters is updated.
struct Rule {
    ParamRole role;
    bool frozen;
    uint16_t layer;
    int blind_until;  // up to this iteration its gradient counts as 0
};

// What a plain update does without.
struct LayerRule {
    float rate;      // a factor
    float clip;      // on the size of weights
    int held_until;  // up to this iteration only statistics change
    int adam_since;  // Adam's means cover the iterations after this one
};

struct UpdateArgs {
    float momentum, decay;
    float images;        // per update
    float rolling_keep;  // what the rolling statistics keep of themselves over a whole iteration
    int vector_lines;    // the lines before the weights
    int tally_floats;    // that follow the guard
    bool scales_loss;
    Adam adam;
    Averaging averaging;
};

enum { UPDATE_PASS, UPDATE_RULES, UPDATE_GRADIENT, UPDATE_GUARD };  // in
enum { COLLECT_VECTORS = UPDATE_GUARD + 1, COLLECT_WEIGHTS };       // in, of collect
enum { APPLY_PARAMS = UPDATE_GUARD + 1, APPLY_LAYER_RULES };        // in, of apply
enum { APPLY_MOMENTUM, APPLY_SQUARES, APPLY_AVERAGE };              // out, of apply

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
    if (!pass.first) vec_add(&g, vec_load(o.in[UPDATE_GRADIENT], i));
    bool finite = true;
    FOR_LANES(k) finite &= isfinite(g.v[k]);
    if (!finite) atomic_raise(&guard->overflow, rule.layer + 1);
    watch_tallies(o, a, at, guard);
    return g;
}

// One vector of parameters on its way through the update. `at` is its place in each block.
struct Entry {
    size_t at;
    Vec value, gradient;
};

// velocity = momentum * velocity + gradient - decay * images * value, and value += rate / images * velocity. Only
// weights decay.
HD Vec sgd_step(const Operands &o, const UpdateArgs &a, Entry e, ParamRole role, float rate)
{
    Vec velocity = vec_load(o.out[APPLY_MOMENTUM], e.at);
    float decay = role == PARAM_WEIGHTS ? a.decay * a.images : 0;
    FOR_LANES(k) velocity.v[k] = a.momentum * velocity.v[k] + e.gradient.v[k] - decay * e.value.v[k];
    vec_store(o.out[APPLY_MOMENTUM], e.at, velocity);
    vec_add(&e.value, vec_scaled(velocity, rate / a.images));
    return e.value;
}

// Step `number`, from 1, on gradient - decay * images * value. As in Darknet, biases and scales decay too. AdamW steps
// on the gradient alone, and shrinks only weights, by rate * decay.
HD Vec adam_step(const Operands &o, const UpdateArgs &a, Entry e, ParamRole role, int number, float rate)
{
    Vec mean = vec_load(o.out[APPLY_MOMENTUM], e.at), squares = vec_load(o.out[APPLY_SQUARES], e.at);
    const Adam &adam = a.adam;
    float step = rate / (1 - powf(adam.keep, (float)number)),
          root_share = sqrtf(1 - powf(adam.squares_keep, (float)number));
    float coupled = adam.decoupled ? 0 : a.decay;
    if (adam.decoupled && role == PARAM_WEIGHTS) vec_add(&e.value, vec_scaled(e.value, -rate * a.decay));
    FOR_LANES(k)
    {
        float g = e.gradient.v[k] - coupled * a.images * e.value.v[k];
        mean.v[k] = adam.keep * mean.v[k] + (1 - adam.keep) * g;
        squares.v[k] = min_float(adam.squares_keep * squares.v[k] + (1 - adam.squares_keep) * g * g, FLT_MAX);
        e.value.v[k] += step * mean.v[k] / (sqrtf(squares.v[k]) / root_share + adam.epsilon);
    }
    vec_store(o.out[APPLY_MOMENTUM], e.at, mean);
    vec_store(o.out[APPLY_SQUARES], e.at, squares);
    return e.value;
}

HD Vec ruled_step(const Operands &o, const UpdateArgs &a, const Entry &e, const Rule &rule, const Pass &pass)
{
    LayerRule layer = ((const LayerRule *)o.in[APPLY_LAYER_RULES].data)[rule.layer];
    if (pass.iteration <= layer.held_until) return e.value;
    float rate = pass.rate * layer.rate;
    Vec value = a.adam.on ? adam_step(o, a, e, rule.role, pass.iteration - layer.adam_since, rate)
                          : sgd_step(o, a, e, rule.role, rate);
    if (rule.role == PARAM_WEIGHTS && layer.clip > 0)
        FOR_LANES(k) value.v[k] = clamp_float(value.v[k], -layer.clip, layer.clip);
    return value;
}

// An average that is the run's result reaches back over about a tenth of the iterations so far, and less once `keep`
// bounds that. So it forgets the random start.
HD float average_keep(const Averaging &a, int iteration)
{
    return a.is_result ? min_float(a.keep, (float)iteration / ((float)iteration + 9)) : a.keep;
}

// Returns the parameters, which at one iteration become the average. Darknet's average copies the statistics, so that
// the block is a whole model. One that is the result averages them, so that they suit its weights.
HD Vec average_step(const Operands &o, const Averaging &a, const Entry &e, ParamRole role, int iteration)
{
    if (a.keep == 0 || iteration < a.first) return e.value;
    if (iteration == a.first || (is_statistic(role) && !a.is_result)) {
        vec_store(o.out[APPLY_AVERAGE], e.at, e.value);
        return e.value;
    }
    if (iteration > a.last) return e.value;
    Vec average = vec_load(o.out[APPLY_AVERAGE], e.at);
    if (iteration == a.last) return average;
    float share = 1 - average_keep(a, iteration);
    FOR_LANES(k) average.v[k] += share * (e.value.v[k] - average.v[k]);
    vec_store(o.out[APPLY_AVERAGE], e.at, average);
    return e.value;
}

// The results are the parameters and their copy for the convolutions. A plain update is SGD alone, and is a kernel of
// its own so that it pays nothing for the rest.
HD Vec applied(const Operands &o, const UpdateArgs &a, Place at, bool plain)
{
    const Pass &pass = *(const Pass *)o.in[UPDATE_PASS].data;
    Rule rule = ((const Rule *)o.in[UPDATE_RULES].data)[at.pixel];
    size_t i = at.pixel * PARAM_LINE + at.c;
    Entry e = {i, vec_load(o.in[APPLY_PARAMS], i), {}};
    if (!pass.last || rule.frozen) return e.value;
    if (!((const Guard *)o.in[UPDATE_GUARD].data)->overflow) {
        e.gradient = vec_load(o.in[UPDATE_GRADIENT], i);
        if (is_statistic(rule.role)) {
            e.value = vec_scaled(e.value, a.rolling_keep);
            vec_add(&e.value, e.gradient);
        } else {
            e.value = plain ? sgd_step(o, a, e, rule.role, pass.rate) : ruled_step(o, a, e, rule, pass);
        }
    }
    return plain ? e.value : average_step(o, a.averaging, e, rule.role, pass.iteration);
}

HD Vec apply_plain_formula(const Operands &o, const UpdateArgs &a, Place at)
{
    return applied(o, a, at, true);
}

HD Vec apply_ruled_formula(const Operands &o, const UpdateArgs &a, Place at)
{
    return applied(o, a, at, false);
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

// Whether the cfg asks for nothing beyond SGD at one rate. If so, there are no LayerRules.
bool update_is_plain(const Network *net);

// One for each layer; null after a fault. Adam's means were last zero after iteration `adam_since`.
LayerRule *update_layer_rules(const Network *net, int adam_since, Arena *arena, Error *err);

Guard update_first_guard(Type type);

// Appends the three steps.
void update_lower(const Network *net, const PassSpec *spec, Lowering *lw);

void collect_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void apply_plain_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void apply_ruled_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void guard_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
