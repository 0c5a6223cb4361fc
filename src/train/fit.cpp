#include "train/fit.h"

#include "train/exchange.h"
#include "train/update.h"

bool plan_training(const Network *net, const PassSpec *spec, Hardware hardware, Plan *plan, Error *err)
{
    Lowering lw;
    if (!network_lower(net, spec, hardware, plan, &lw, err)) return false;
    if (spec->ranks && !plan->oversized) exchange_lower(net, spec, plan);
    update_lower(net, spec, &lw);
    return plan_end(plan);
}

EngineSizes fit_blocks(const Network *net, const PassSpec *spec)
{
    EngineSizes sizes = engine_param_sizes(net, spec->type);
    size_t *blocks = sizes.blocks, count = net->layout.size;
    blocks[BLOCK_PASS_VECTORS] = net->layout.vectors_end * sizeof(float);
    blocks[BLOCK_PASS_WEIGHTS] = count * type_bytes(spec->type);
    blocks[BLOCK_GRADIENT] = blocks[BLOCK_MOMENTUM] = count * sizeof(float);
    blocks[BLOCK_RULES] = count / PARAM_LINE * sizeof(Rule);
    if (net->settings.adam.on) blocks[BLOCK_SQUARES] = count * sizeof(float);
    if (net->settings.averaging.keep > 0) blocks[BLOCK_AVERAGE] = count * sizeof(float);
    if (!update_is_plain(net)) blocks[BLOCK_LAYER_RULES] = net->layer_count * sizeof(LayerRule);
    blocks[BLOCK_FEED] = feed_layout(net, spec).bytes;
    blocks[BLOCK_REPORT] = report_bytes(net, spec);
    return sizes;
}

bool fit_measure(const Network *net, const PassSpec *spec, Hardware hardware, Fit *fit, Error *err)
{
    Plan plan;
    bool ok = plan_training(net, spec, hardware, &plan, err);
    *fit = {*spec, fit_blocks(net, spec), plan.oversized};
    fit->sizes.arena = plan.arena_bytes;
    plan_free(&plan);
    return ok;
}

bool fit_choose(const Network *net, PassSpec spec, Hardware hardware, size_t room, int most_images, Fit *fit,
                Error *err)
{
    int batch = settings_batch(&net->settings) / ranks_count(spec.ranks), mini_batch = net->settings.mini_batch;
    while (batch % mini_batch) mini_batch--;
    for (spec.images = clamp_int(most_images, 1, batch);; spec.images--) {
        spec.mini_batch = min_int(mini_batch, spec.images);
        if (batch % spec.images || spec.images % spec.mini_batch) continue;
        if (!fit_measure(net, &spec, hardware, fit, err)) return false;
        if (fit_within(fit, room) || spec.images == 1) return true;
    }
}
