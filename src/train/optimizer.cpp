#include "train/optimizer.h"

#include <algorithm>

#include "net/executor.h"
#include "train/muon.h"

static int no_gradient_until(const Network *net, int layer)
{
    int until = 0;
    for (const Layer *later = net->layers + layer; later < net->layers + net->layer_count; later++)
        if (later->stop_backward > 1) until = max_int(until, later->stop_backward);
    return until;
}

ParamGroup *optimizer_param_groups(const Network *net, Arena *arena, Error *err)
{
    ParamGroup *groups = ARENA_NEW(arena, ParamGroup, net->layout.size / PARAM_LINE + 1, err);
    int stop = last_stop(net);
    for (const Param *p = net->layout.params; groups && p < net->layout.params + net->layout.count; p++) {
        ParamGroup group = {p->role, p->layer < stop || p->role == PARAM_CONSTANTS, muon_takes(net, p),
                            (uint16_t)p->layer, no_gradient_until(net, p->layer)};
        std::fill_n(groups + p->offset / PARAM_LINE, p->size / PARAM_LINE, group);
    }
    return groups;
}

bool optimizer_is_plain(const Network *net)
{
    return !net->settings.adam.on && net->settings.ema.decay == 0 && net->settings.clip_grad_norm == 0 &&
           std::all_of(net->layers, net->layers + net->layer_count, [](const Layer &l) {
               const Learning &own = l.learning;
               return own.rate == 1 && own.clip == 0 && !own.dont_update && !own.burnin_update && !own.only_statistics;
           });
}

// Adam would take decay for the whole gradient of a layer that gets no other, and wipe the layer out at its full rate.
static int held_from_adam(const Network *net, const Layer *l)
{
    return l->stop_backward == 1 || l->only_forward ? INT32_MAX : no_gradient_until(net, l->index);
}

LayerOptions *optimizer_layer_options(const Network *net, int adam_since, Arena *arena, Error *err)
{
    LayerOptions *groups = ARENA_NEW(arena, LayerOptions, net->layer_count, err);
    bool only_statistics = false;
    for (int i = net->layer_count - 1; groups && i >= 0; i--) {
        const Learning &own = net->layers[i].learning;
        only_statistics |= own.only_statistics;
        int held = only_statistics
                       ? INT32_MAX
                       : clamp_int((int64_t)own.burnin_update * net->settings.schedule.warmup_iterations - 1,
                                   own.dont_update, INT32_MAX);
        if (net->settings.adam.on) held = max_int(held, held_from_adam(net, &net->layers[i]));
        groups[i] = {own.rate, own.clip, held, max_int(adam_since, held)};
    }
    return groups;
}

GradScaler initial_grad_scaler(Type type)
{
    return {type == TYPE_F16 ? FIRST_LOSS_SCALE : 1, 0, 0, 0};
}

// Returns one vector, whose lanes add up to the gradient's squared norm. By now the gradient is the sum over all
// micro-batches and ranks, without the loss scale, so every rank finds the same.
static Tensor emit_grad_norm(const Network *net, Plan *plan, Operands o)
{
    static const Kernel NORM = {"gradient norm", elementwise_cpu<grad_norm_op>, grad_norm_gpu, nullptr};
    NormArgs args = {(int)(net->layout.size / LANES), true};
    do {
        int places = (int)ceil_div(args.vectors, NORM_FAN_IN);
        Tensor sums = plan_tensor(plan, 1, {places, 1, LANES}, TYPE_F32);
        Step *step = plan_step(plan, &NORM, &args, sizeof args);
        step->operands = o;
        step_yield(step, sums);
        o.in[OPTIMIZER_GRADIENT] = sums;
        args = {places, false};
    } while (args.vectors > 1);
    return o.in[OPTIMIZER_GRADIENT];
}

static void emit_apply(const Network *net, const MicroBatchSpec *spec, PlanBuilder *builder, const OptimizerArgs *args,
                       Operands o)
{
    static const Kernel PLAIN = {"optimizer", elementwise_cpu<apply_plain_op>, apply_plain_gpu, nullptr};
    static const Kernel GENERAL = {"optimizer", elementwise_cpu<apply_general_op>, apply_general_gpu, nullptr};
    Plan *plan = builder->plan;
    auto lines = [&](Block block) { return param_lines(plan, &net->layout, block, TYPE_F32); };
    bool plain = optimizer_is_plain(net);
    if (args->max_norm > 0) o.in[APPLY_NORM] = emit_grad_norm(net, plan, o);
    o.in[APPLY_MUON_STEPS] = muon_emit(net, spec, plan, o.in[APPLY_NORM], args->max_norm);
    o.in[APPLY_PARAMS] = lines(BLOCK_PARAMS);
    o.out[APPLY_MOMENTUM] = lines(BLOCK_MOMENTUM);
    if (!plain) o.in[APPLY_LAYER_OPTIONS] = plan_block_at(plan, BLOCK_LAYER_OPTIONS, 0);
    if (args->adam.on) o.out[APPLY_SQUARES] = lines(BLOCK_SQUARES);
    if (args->ema.decay > 0) o.out[APPLY_EMA] = lines(BLOCK_EMA);

    Step *step = plan_step(plan, plain ? &PLAIN : &GENERAL, args, sizeof *args);
    step->operands = o;
    step_yield(step, o.in[APPLY_PARAMS]);
    Slices *results = &step->operands.results;
    if (builder->type != TYPE_F32)
        results->item[results->count++] = {param_lines(plan, &net->layout, BLOCK_WEIGHTS, builder->type), 0, false};
}

void optimizer_emit(const Network *net, const MicroBatchSpec *spec, PlanBuilder *builder)
{
    static const Kernel COLLECT = {"collect gradients", elementwise_cpu<collect_op>, collect_gpu, nullptr};
    static const Kernel SCALER = {"gradient scaler", elementwise_cpu<scaler_op>, scaler_gpu, nullptr};
    Plan *plan = builder->plan;
    const ParamLayout *layout = &net->layout;
    OptimizerArgs args = {net->settings.momentum,
                          net->settings.decay,
                          (float)settings_batch(&net->settings),
                          (float)pow(1 - net->settings.batchnorm.momentum, builder->mini_batches_per_update),
                          (int)(layout->vectors_end / PARAM_LINE),
                          (int)loss_sum_floats(net, spec),
                          builder->type == TYPE_F16,
                          net->settings.adam,
                          net->settings.ema,
                          net->settings.clip_grad_norm * (float)settings_batch(&net->settings)};
    Tensor gradient = param_lines(plan, layout, BLOCK_GRADIENT, TYPE_F32);
    Operands shared = {
        1,  1,  1, 1, {builder->micro_batch, plan_block_at(plan, BLOCK_PARAM_GROUPS, 0), gradient, builder->scaler},
        {}, {}, {}};

    Step *step = plan_step(plan, &COLLECT, &args, sizeof args);
    step->operands = shared;
    step->operands.in[COLLECT_VECTORS] = plan_block(plan, BLOCK_VECTOR_GRADIENTS, 0, layout->vectors_end, TYPE_F32);
    step->operands.in[COLLECT_WEIGHTS] = param_lines(plan, layout, BLOCK_WEIGHT_GRADIENTS, builder->type);
    step_yield(step, gradient);

    emit_apply(net, spec, builder, &args, shared);
    plan_step(plan, &SCALER, &args, sizeof args)->operands = {1,  1, 1, 1, {builder->micro_batch}, {builder->scaler},
                                                              {}, {}};
}
