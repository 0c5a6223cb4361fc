// The optimizer: SGD with momentum, Adam or Muon, in the steps that end every micro-batch. They collect the gradient,
// find its norm if it is to be clipped, update the parameters, and ready the gradient scaler.
#pragma once

#include <float.h>

#include "net/build_plan.h"
#include "plan/elementwise.h"
#include "train/clipping.h"

// How one line of parameters is updated.
struct ParamGroup {
    ParamRole role;
    bool frozen : 1, muon : 1;
    uint16_t layer;
    int no_gradient_until;  // up to this iteration its gradient counts as 0
};

// What a plain update does without.
struct LayerOptions {
    float rate;      // a factor
    float clip;      // on the size of weights
    int held_until;  // up to this iteration only statistics change
    int adam_since;  // Adam's means cover the iterations after this one
};

struct OptimizerArgs {
    float momentum, decay;
    float images;         // per update
    float running_decay;  // what the running statistics keep of themselves over a whole iteration
    int vector_lines;     // the lines before the weights
    int loss_sum_floats;  // that follow the gradient scaler
    bool scales_loss;
    Adam adam;
    Ema ema;
    float max_norm;  // of the gradient, which is a sum over the images; 0 for no clipping
};

enum { OPTIMIZER_MICRO_BATCH, OPTIMIZER_GROUPS, OPTIMIZER_GRADIENT, OPTIMIZER_SCALER };  // in
enum { COLLECT_VECTORS = OPTIMIZER_SCALER + 1, COLLECT_WEIGHTS };                        // in, of collect
enum { APPLY_PARAMS = OPTIMIZER_SCALER + 1, APPLY_LAYER_OPTIONS, APPLY_NORM };           // in, of apply
enum { APPLY_MUON_STEPS = APPLY_NORM + 1 };
enum { APPLY_MOMENTUM, APPLY_SQUARES, APPLY_EMA };  // out, of apply

// In fp16 the loss scale is halved after an overflow, and doubled after this many updates without one.
constexpr int LOSS_SCALE_GROWTH_INTERVAL = 200;
constexpr float FIRST_LOSS_SCALE = 4, MIN_LOSS_SCALE = 1.f / 1024, MAX_LOSS_SCALE = 1024;

// GradScaler::overflow for a head's loss, which may be infinite although its gradient is not.
constexpr int OVERFLOW_OF_LOSS = INT32_MAX;

// A loss sum counts as infinite from here on, so that the host can add up a batch's worth of the others.
constexpr float MAX_LOSS_SUM = 1e30f;

HD bool is_statistic(ParamRole role)
{
    return role == PARAM_MEANS || role == PARAM_VARIANCES;
}

// The places share the heads' loss sums out between them.
HD void check_loss_sums(const Operands &o, const OptimizerArgs &a, Place at, GradScaler *scaler)
{
    constexpr int PLACES_PER_LINE = PARAM_LINE / LANES;
    const float *loss_sums = (const float *)(scaler + 1);
    for (int i = (int)at.pixel * PLACES_PER_LINE + at.c / LANES; i < a.loss_sum_floats; i += o.h * PLACES_PER_LINE)
        if (!(fabsf(loss_sums[i]) < MAX_LOSS_SUM)) atomic_raise(&scaler->overflow, OVERFLOW_OF_LOSS);
}

// Adds this micro-batch's gradient to the iteration's, and tells the scaler if that or a loss is not finite.
HD Vec collect_op(const Operands &o, const OptimizerArgs &a, Place at)
{
    const MicroBatch &micro_batch = *(const MicroBatch *)o.in[OPTIMIZER_MICRO_BATCH].data;
    GradScaler *scaler = (GradScaler *)o.in[OPTIMIZER_SCALER].data;
    ParamGroup group = ((const ParamGroup *)o.in[OPTIMIZER_GROUPS].data)[at.pixel];
    size_t i = at.pixel * PARAM_LINE + at.c;
    Vec g = at.y < a.vector_lines ? vec_load(o.in[COLLECT_VECTORS], i) : vec_load(o.in[COLLECT_WEIGHTS], i);
    if (!is_statistic(group.role))
        g = micro_batch.iteration <= group.no_gradient_until ? Vec{} : vec_scaled(g, 1 / scaler->loss_scale);
    if (!micro_batch.first) vec_add(&g, vec_load(o.in[OPTIMIZER_GRADIENT], i));
    bool finite = true;
    FOR_LANES(k) finite &= isfinite(g.v[k]);
    if (!finite) atomic_raise(&scaler->overflow, group.layer + 1);
    check_loss_sums(o, a, at, scaler);
    return g;
}

// The gradient's squared norm is summed as a tree, so that the order is fixed. In each level a place adds up at most
// this many vectors of the level below.
constexpr int NORM_FAN_IN = 32;

struct NormArgs {
    int vectors;  // in the level below
    bool leaves;  // that is the gradient itself, of which only what is learnt counts
};

// Neighbouring places read neighbouring vectors. The first level reads the gradient once, and the rest are all latency.
// So the loop has no branches, and its loads go out together.
HD Vec grad_norm_op(const Operands &o, const NormArgs &a, Place at)
{
    Vec sum = {};
    if (!((const MicroBatch *)o.in[OPTIMIZER_MICRO_BATCH].data)->last) return sum;
    UNROLL for (int turn = 0; turn < NORM_FAN_IN; turn++)
    {
        int wanted = at.y + turn * o.h, i = min_int(wanted, a.vectors - 1);
        Vec g = vec_read((const float *)o.in[OPTIMIZER_GRADIENT].data + (size_t)i * LANES);
        ParamGroup group = ((const ParamGroup *)o.in[OPTIMIZER_GROUPS].data)[i / (PARAM_LINE / LANES)];
        bool counts = (wanted == i) & !(a.leaves & (group.frozen | is_statistic(group.role)));
        FOR_LANES(k) sum.v[k] += counts ? a.leaves ? g.v[k] * g.v[k] : g.v[k] : 0;
    }
    return sum;
}

// One vector of parameters on its way through the update. `at` is its place in each block.
struct Entry {
    size_t at;
    Vec value, gradient;
};

// velocity = momentum * velocity + gradient - decay * images * value, and value += rate / images * velocity. Only
// weights decay.
HD Vec sgd_step(const Operands &o, const OptimizerArgs &a, Entry e, ParamRole role, float rate)
{
    Vec velocity = vec_load(o.out[APPLY_MOMENTUM], e.at);
    float decay = role == PARAM_WEIGHTS ? a.decay * a.images : 0;
    FOR_LANES(k) velocity.v[k] = a.momentum * velocity.v[k] + e.gradient.v[k] - decay * e.value.v[k];
    vec_store(o.out[APPLY_MOMENTUM], e.at, velocity);
    vec_add(&e.value, vec_scaled(velocity, rate / a.images));
    return e.value;
}

// Step `number`, from 1, on gradient - decay * images * value. As in Darknet, biases and scales decay too. AdamW steps
// on the gradient alone, and shrinks only weights, by rate * decay. Where Muon gives the step, both means are kept all
// the same, so that a run can change from one to the other.
HD Vec adam_step(const Operands &o, const OptimizerArgs &a, Entry e, const ParamGroup &group, int number, float rate)
{
    Vec mean = vec_load(o.out[APPLY_MOMENTUM], e.at), squares = vec_load(o.out[APPLY_SQUARES], e.at);
    const Adam &adam = a.adam;
    float step = rate / (1 - powf(adam.beta1, (float)number)), root_share = sqrtf(1 - powf(adam.beta2, (float)number));
    float coupled = adam.decoupled ? 0 : a.decay;
    if (adam.decoupled && group.role == PARAM_WEIGHTS) vec_add(&e.value, vec_scaled(e.value, -rate * a.decay));
    FOR_LANES(k)
    {
        float g = e.gradient.v[k] - coupled * a.images * e.value.v[k];
        mean.v[k] = adam.beta1 * mean.v[k] + (1 - adam.beta1) * g;
        squares.v[k] = min_float(adam.beta2 * squares.v[k] + (1 - adam.beta2) * g * g, FLT_MAX);
        if (!group.muon) e.value.v[k] += step * mean.v[k] / (sqrtf(squares.v[k]) / root_share + adam.epsilon);
    }
    if (group.muon) vec_add(&e.value, vec_scaled(vec_load(o.in[APPLY_MUON_STEPS], e.at), rate));
    vec_store(o.out[APPLY_MOMENTUM], e.at, mean);
    vec_store(o.out[APPLY_SQUARES], e.at, squares);
    return e.value;
}

HD Vec general_step(const Operands &o, const OptimizerArgs &a, Entry e, const ParamGroup &group,
                    const MicroBatch &micro_batch)
{
    LayerOptions layer = ((const LayerOptions *)o.in[APPLY_LAYER_OPTIONS].data)[group.layer];
    if (micro_batch.iteration <= layer.held_until) return e.value;
    e.gradient = vec_scaled(e.gradient, clip_factor(o.in[APPLY_NORM], a.max_norm));
    float rate = micro_batch.rate * layer.rate;
    Vec value = a.adam.on ? adam_step(o, a, e, group, micro_batch.iteration - layer.adam_since, rate)
                          : sgd_step(o, a, e, group.role, rate);
    if (group.role == PARAM_WEIGHTS && layer.clip > 0)
        FOR_LANES(k) value.v[k] = clamp_float(value.v[k], -layer.clip, layer.clip);
    return value;
}

// An average that is the run's result reaches back over about a tenth of the iterations so far, and less once `decay`
// bounds that. So it forgets the random start.
HD float ema_decay(const Ema &a, int iteration)
{
    return a.is_result ? min_float(a.decay, (float)iteration / ((float)iteration + 9)) : a.decay;
}

// Returns the parameters, which at one iteration become the average. Darknet's average copies the statistics, so that
// the block is a whole model. One that is the result averages them, so that they suit its weights.
HD Vec ema_step(const Operands &o, const Ema &a, const Entry &e, ParamRole role, int iteration)
{
    if (a.decay == 0 || iteration < a.first) return e.value;
    if (iteration == a.first || (is_statistic(role) && !a.is_result)) {
        vec_store(o.out[APPLY_EMA], e.at, e.value);
        return e.value;
    }
    if (iteration > a.last) return e.value;
    Vec average = vec_load(o.out[APPLY_EMA], e.at);
    if (iteration == a.last) return average;
    float share = 1 - ema_decay(a, iteration);
    FOR_LANES(k) average.v[k] += share * (e.value.v[k] - average.v[k]);
    vec_store(o.out[APPLY_EMA], e.at, average);
    return e.value;
}

// The results are the parameters and their copy for the convolutions. A plain update is SGD alone, and is a kernel of
// its own so that it pays nothing for the rest.
HD Vec applied(const Operands &o, const OptimizerArgs &a, Place at, bool plain)
{
    const MicroBatch &micro_batch = *(const MicroBatch *)o.in[OPTIMIZER_MICRO_BATCH].data;
    ParamGroup group = ((const ParamGroup *)o.in[OPTIMIZER_GROUPS].data)[at.pixel];
    size_t i = at.pixel * PARAM_LINE + at.c;
    Entry e = {i, vec_load(o.in[APPLY_PARAMS], i), {}};
    if (!micro_batch.last || group.frozen) return e.value;
    if (!((const GradScaler *)o.in[OPTIMIZER_SCALER].data)->overflow) {
        e.gradient = vec_load(o.in[OPTIMIZER_GRADIENT], i);
        if (is_statistic(group.role)) {
            e.value = vec_scaled(e.value, a.running_decay);
            vec_add(&e.value, e.gradient);
        } else {
            e.value =
                plain ? sgd_step(o, a, e, group.role, micro_batch.rate) : general_step(o, a, e, group, micro_batch);
        }
    }
    return plain ? e.value : ema_step(o, a.ema, e, group.role, micro_batch.iteration);
}

HD Vec apply_plain_op(const Operands &o, const OptimizerArgs &a, Place at)
{
    return applied(o, a, at, true);
}

HD Vec apply_general_op(const Operands &o, const OptimizerArgs &a, Place at)
{
    return applied(o, a, at, false);
}

// Has one place and no result: it readies the gradient scaler for the next iteration.
HD Vec scaler_op(const Operands &o, const OptimizerArgs &a, Place)
{
    GradScaler *scaler = (GradScaler *)o.out[0].data;
    if (!((const MicroBatch *)o.in[OPTIMIZER_MICRO_BATCH].data)->last) return {};
    scaler->skipped = scaler->overflow;
    scaler->overflow = 0;
    scaler->clean_updates = scaler->skipped ? 0 : (scaler->clean_updates + 1) % LOSS_SCALE_GROWTH_INTERVAL;
    if (a.scales_loss && scaler->clean_updates == 0)
        scaler->loss_scale =
            clamp_float(scaler->loss_scale * (scaler->skipped ? 0.5f : 2), MIN_LOSS_SCALE, MAX_LOSS_SCALE);
    return {};
}

// One for each line of the parameters; null after an error.
ParamGroup *optimizer_param_groups(const Network *net, Arena *arena, Error *err);

// Whether the cfg asks for nothing beyond SGD at one rate. If so, there are no LayerOptions.
bool optimizer_is_plain(const Network *net);

// One for each layer; null after an error. Adam's means were last zero after iteration `adam_since`.
LayerOptions *optimizer_layer_options(const Network *net, int adam_since, Arena *arena, Error *err);

GradScaler initial_grad_scaler(Type type);

// Appends the steps.
void optimizer_emit(const Network *net, const MicroBatchSpec *spec, PlanBuilder *builder);

void collect_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void grad_norm_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void apply_plain_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void apply_general_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void scaler_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
