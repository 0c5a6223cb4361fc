#include "train/update.h"

#include <algorithm>

#include "layers/finish_math.h"
#include "net/engine.h"

Rule *update_rules(const Network *net, Arena *arena, Error *err)
{
    Rule *rules = ARENA_NEW(arena, Rule, net->layout.size / PARAM_LINE + 1, err);
    int stop = last_stop(net);
    for (const Param *p = net->layout.params; rules && p < net->layout.params + net->layout.count; p++) {
        Rule rule = {p->role, p->layer < stop || p->role == PARAM_CONSTANTS, (uint16_t)p->layer, 0};
        for (int later = p->layer; later < net->layer_count; later++)
            if (net->layers[later].stop_backward > 1)
                rule.blind_until = max_int(rule.blind_until, net->layers[later].stop_backward);
        std::fill_n(rules + p->offset / PARAM_LINE, p->size / PARAM_LINE, rule);
    }
    return rules;
}

Guard update_first_guard(Type type)
{
    return {type == TYPE_F16 ? FIRST_LOSS_SCALE : 1, 0, 0, 0};
}

void update_lower(const Network *net, Lowering *lw)
{
    static const Kernel COLLECT = {"collect gradients", formula_cpu<collect_formula>, collect_gpu, nullptr};
    static const Kernel APPLY = {"update", formula_cpu<apply_formula>, apply_gpu, nullptr};
    static const Kernel GUARD = {"guard", formula_cpu<guard_formula>, guard_gpu, nullptr};
    Plan *plan = lw->plan;
    const ParamLayout *layout = &net->layout;
    UpdateArgs args = {net->settings.momentum,
                       net->settings.decay,
                       (float)settings_batch(&net->settings),
                       (float)pow(ROLLING_KEEP, lw->mini_batches_per_update),
                       (int)(layout->vectors_end / PARAM_LINE),
                       (int)((lw->tallies.offset - sizeof(Guard)) / sizeof(float)),
                       lw->type == TYPE_F16};
    Tensor gradient = param_lines(plan, layout, BLOCK_GRADIENT, TYPE_F32),
           params = param_lines(plan, layout, BLOCK_PARAMS, TYPE_F32);
    Operands shared = {1,  1,  1, 1, {lw->pass, plan_block(plan, BLOCK_RULES, 0, 1, TYPE_BYTE), gradient, lw->guard},
                       {}, {}, {}};

    Step *step = plan_step(plan, &COLLECT, &args, sizeof args);
    step->operands = shared;
    step->operands.in[COLLECT_VECTORS] = plan_block(plan, BLOCK_PASS_VECTORS, 0, layout->vectors_end, TYPE_F32);
    step->operands.in[COLLECT_WEIGHTS] = param_lines(plan, layout, BLOCK_PASS_WEIGHTS, lw->type);
    step_yield(step, gradient);

    step = plan_step(plan, &APPLY, &args, sizeof args);
    step->operands = shared;
    step->operands.in[APPLY_PARAMS] = params;
    step->operands.out[0] = param_lines(plan, layout, BLOCK_MOMENTUM, TYPE_F32);
    step_yield(step, params);
    Slices *results = &step->operands.results;
    if (lw->type != TYPE_F32)
        results->item[results->count++] = {param_lines(plan, layout, BLOCK_WEIGHTS, lw->type), 0, false};

    plan_step(plan, &GUARD, &args, sizeof args)->operands = {1, 1, 1, 1, {lw->pass}, {lw->guard}, {}, {}};
}
