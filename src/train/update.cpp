#include "train/update.h"

#include <algorithm>

#include "kernels/sweep.h"
#include "net/engine.h"

static int blind_until(const Network *net, int layer)
{
    int until = 0;
    for (const Layer *later = net->layers + layer; later < net->layers + net->layer_count; later++)
        if (later->stop_backward > 1) until = max_int(until, later->stop_backward);
    return until;
}

Rule *update_rules(const Network *net, Arena *arena, Error *err)
{
    Rule *rules = ARENA_NEW(arena, Rule, net->layout.size / PARAM_LINE + 1, err);
    int stop = last_stop(net);
    for (const Param *p = net->layout.params; rules && p < net->layout.params + net->layout.count; p++) {
        Rule rule = {p->role, p->layer < stop || p->role == PARAM_CONSTANTS, (uint16_t)p->layer,
                     blind_until(net, p->layer)};
        std::fill_n(rules + p->offset / PARAM_LINE, p->size / PARAM_LINE, rule);
    }
    return rules;
}

bool update_is_plain(const Network *net)
{
    return !net->settings.adam.on && net->settings.averaging.keep == 0 &&
           std::all_of(net->layers, net->layers + net->layer_count, [](const Layer &l) {
               const Learning &own = l.learning;
               return own.rate == 1 && own.clip == 0 && !own.dont_update && !own.burnin_update && !own.only_statistics;
           });
}

// Adam would take decay for the whole gradient of a layer that gets no other, and wipe the layer out at its full rate.
static int held_from_adam(const Network *net, const Layer *l)
{
    return l->stop_backward == 1 || l->only_forward ? INT32_MAX : blind_until(net, l->index);
}

LayerRule *update_layer_rules(const Network *net, int adam_since, Arena *arena, Error *err)
{
    LayerRule *rules = ARENA_NEW(arena, LayerRule, net->layer_count, err);
    bool only_statistics = false;
    for (int i = net->layer_count - 1; rules && i >= 0; i--) {
        const Learning &own = net->layers[i].learning;
        only_statistics |= own.only_statistics;
        int held = only_statistics ? INT32_MAX
                                   : clamp_int((int64_t)own.burnin_update * net->settings.schedule.burn_in - 1,
                                               own.dont_update, INT32_MAX);
        if (net->settings.adam.on) held = max_int(held, held_from_adam(net, &net->layers[i]));
        rules[i] = {own.rate, own.clip, held, max_int(adam_since, held)};
    }
    return rules;
}

Guard update_first_guard(Type type)
{
    return {type == TYPE_F16 ? FIRST_LOSS_SCALE : 1, 0, 0, 0};
}

static void lower_apply(const Network *net, Lowering *lw, const UpdateArgs *args, Operands o)
{
    static const Kernel PLAIN = {"update", formula_cpu<apply_plain_formula>, apply_plain_gpu, nullptr};
    static const Kernel RULED = {"update", formula_cpu<apply_ruled_formula>, apply_ruled_gpu, nullptr};
    Plan *plan = lw->plan;
    auto lines = [&](Block block) { return param_lines(plan, &net->layout, block, TYPE_F32); };
    bool plain = update_is_plain(net);
    o.in[APPLY_PARAMS] = lines(BLOCK_PARAMS);
    o.out[APPLY_MOMENTUM] = lines(BLOCK_MOMENTUM);
    if (!plain) o.in[APPLY_LAYER_RULES] = plan_block_at(plan, BLOCK_LAYER_RULES, 0);
    if (args->adam.on) o.out[APPLY_SQUARES] = lines(BLOCK_SQUARES);
    if (args->averaging.keep > 0) o.out[APPLY_AVERAGE] = lines(BLOCK_AVERAGE);

    Step *step = plan_step(plan, plain ? &PLAIN : &RULED, args, sizeof *args);
    step->operands = o;
    step_yield(step, o.in[APPLY_PARAMS]);
    Slices *results = &step->operands.results;
    if (lw->type != TYPE_F32)
        results->item[results->count++] = {param_lines(plan, &net->layout, BLOCK_WEIGHTS, lw->type), 0, false};
}

void update_lower(const Network *net, const PassSpec *spec, Lowering *lw)
{
    static const Kernel COLLECT = {"collect gradients", formula_cpu<collect_formula>, collect_gpu, nullptr};
    static const Kernel GUARD = {"guard", formula_cpu<guard_formula>, guard_gpu, nullptr};
    Plan *plan = lw->plan;
    const ParamLayout *layout = &net->layout;
    UpdateArgs args = {net->settings.momentum,
                       net->settings.decay,
                       (float)settings_batch(&net->settings),
                       (float)pow(ROLLING_KEEP, lw->mini_batches_per_update),
                       (int)(layout->vectors_end / PARAM_LINE),
                       (int)tally_floats(net, spec),
                       lw->type == TYPE_F16,
                       net->settings.adam,
                       net->settings.averaging};
    Tensor gradient = param_lines(plan, layout, BLOCK_GRADIENT, TYPE_F32);
    Operands shared = {1, 1, 1, 1, {lw->pass, plan_block_at(plan, BLOCK_RULES, 0), gradient, lw->guard}, {}, {}, {}};

    Step *step = plan_step(plan, &COLLECT, &args, sizeof args);
    step->operands = shared;
    step->operands.in[COLLECT_VECTORS] = plan_block(plan, BLOCK_PASS_VECTORS, 0, layout->vectors_end, TYPE_F32);
    step->operands.in[COLLECT_WEIGHTS] = param_lines(plan, layout, BLOCK_PASS_WEIGHTS, lw->type);
    step_yield(step, gradient);

    lower_apply(net, lw, &args, shared);
    plan_step(plan, &GUARD, &args, sizeof args)->operands = {1, 1, 1, 1, {lw->pass}, {lw->guard}, {}, {}};
}
