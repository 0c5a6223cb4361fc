#include "train/trainer.h"

#include <string.h>

#include <algorithm>

#include "dist/watch.h"
#include "heads/head.h"
#include "net/shortage.h"
#include "train/update.h"

// `fit` is that of one image.
static bool fail_to_fit(const Network *net, const Device *device, const Fit *fit, size_t room, Error *err)
{
    Shape fitting = fitting_size(&net->settings, [&](int w, int h) {
        Settings settings = net->settings;
        settings.width = w;
        settings.height = h;
        Size largest = schedule_largest_size(&settings);
        Fit smaller;
        PassSpec spec = fit->spec;
        spec.w = largest.w;
        spec.h = largest.h;
        Error ignored = {};
        return fit_measure(net, &spec, device->hardware, &smaller, &ignored) && fit_within(&smaller, room);
    });
    size_t needed = fit->oversized ? 0 : engine_bytes(&fit->sizes);
    return fail_for_shortage(net, device, {fit->spec.w, fit->spec.h, needed, room}, fitting, err);
}

static void warn_of_split(const Network *net, const Device *device, const PassSpec *spec, size_t room)
{
    const Settings *settings = &net->settings;
    int ranks = ranks_count(spec->ranks), subdivisions = settings_batch(settings) / spec->mini_batch;
    if (settings->subdivisions % ranks)
        warn("%s: %d ranks cannot share subdivisions=%d; training with subdivisions=%d, so that batch norm sees %d "
             "images at a time",
             net->cfg, ranks, settings->subdivisions, subdivisions, spec->mini_batch);
    else
        warn("%s: a mini-batch of %d images does not fit into the %zu MiB that are free on the %s; training with "
             "subdivisions=%d, so that batch norm sees %d images at a time",
             net->cfg, settings->mini_batch, room / MIB, device->name, subdivisions, spec->mini_batch);
}

// All ranks run as many images at once as the one with the least room.
bool trainer_fit(const Network *net, Device *device, const TrainerOptions *options, Fit *fit, Error *err)
{
    Hardware hardware = device->hardware;
    PassSpec spec = {TYPE_F32, true, 0, 0, options->sizes[0].w, options->sizes[0].h, options->planar, options->ranks};
    size_t room = engine_room(device);
    room -= std::min(room, options->reserve);

    // More than one mini-batch at once would only cost the CPU memory.
    int most = options->most_images              ? options->most_images
               : hardware.backend == BACKEND_CPU ? net->settings.mini_batch
                                                 : INT32_MAX;
    if (!precision_type(options->precision, hardware, true, &spec.type, err) ||
        !fit_choose(net, spec, hardware, room, most, fit, err))
        return false;
    if (!fit_within(fit, room)) return fail_to_fit(net, device, fit, room, err);
    int least = ranks_least(spec.ranks, fit->spec.images);
    room = ranks_least(spec.ranks, clamp_int((int64_t)(room / MIB), 0, INT32_MAX)) * MIB;
    if (least < fit->spec.images && !fit_choose(net, spec, hardware, SIZE_MAX, least, fit, err)) return false;
    if (fit->spec.mini_batch < net->settings.mini_batch) warn_of_split(net, device, &fit->spec, room);
    return true;
}

static bool make_plans(Trainer *t, EngineSizes *sizes, Error *err)
{
    if (!(t->plans = ARENA_NEW(&t->arena, Plan, t->options.size_count, err))) return false;
    for (int i = 0; i < t->options.size_count; i++) {
        PassSpec spec = t->spec;
        spec.w = t->options.sizes[i].w;
        spec.h = t->options.sizes[i].h;
        if (!plan_training(t->net, &spec, t->device->hardware, &t->plans[i], err))
            return schedule_fail_size(&t->net->settings, t->net->cfg, t->options.sizes[i], err);
        sizes->arena = std::max(sizes->arena, t->plans[i].arena_bytes);
    }
    return true;
}

static bool open_slots(Trainer *t, Error *err)
{
    Device *d = t->device;
    for (PassSlot &slot : t->slots) {
        slot.feed = (char *)d->allocate(d, MEMORY_STAGING, t->layout.bytes + t->engine.sizes.blocks[BLOCK_REPORT],
                                        "labels and losses", err);
        if (!slot.feed || !d->fence_open(d, &slot.done, err)) return false;
        slot.report = slot.feed + t->layout.bytes;
    }
    t->outcome.heads = ARENA_NEW(&t->arena, HeadOutcome, t->net->head_count, err);
    return t->outcome.heads != nullptr;
}

// The average starts as the parameters, for a run that has missed its first iteration.
static bool write_start(Trainer *t, Error *err)
{
    Engine *engine = &t->engine;
    auto fill = [&](Block block, const void *from) {
        return !engine->sizes.blocks[block] || engine_write(engine, block, from, engine->sizes.blocks[block], err);
    };
    Guard guard = update_first_guard(t->spec.type);
    Rule *rules = update_rules(t->net, &t->arena, err);
    LayerRule *layer_rules = update_layer_rules(t->net, t->options.adam_since, &t->arena, err);
    return rules && layer_rules && fill(BLOCK_RULES, rules) && fill(BLOCK_LAYER_RULES, layer_rules) &&
           fill(BLOCK_AVERAGE, t->net->params) && engine_write(engine, BLOCK_REPORT, &guard, sizeof guard, err) &&
           engine_set_params(engine, t->net->params, err);
}

// Rank 0 tunes for all, so that its state is enough to repeat the run. A rank with another model of card tunes anew.
static bool share_tuning(Trainer *t, Error *err)
{
    Ranks *ranks = t->spec.ranks;
    Device *d = t->device;
    for (int i = 0; ranks_leads(ranks) && i < t->options.size_count; i++)
        if (!engine_tune(&t->engine, &t->plans[i], err)) return false;
    const char *own = d->tuning(d, &t->arena, err);
    size_t length = own ? strlen(own) : 0;
    ranks_broadcast(ranks, 0, &length, sizeof length);
    char *text = ARENA_NEW(&t->arena, char, length + 1, err);
    if (!own || !text) return false;
    if (ranks_leads(ranks)) memcpy(text, own, length + 1);
    ranks_broadcast(ranks, 0, text, length);
    if (!ranks_leads(ranks) && length) d->adopt_tuning(d, text, err);
    return !failed(err);
}

bool trainer_open(Trainer *t, const Network *net, Device *device, const TrainerOptions *options, Error *err)
{
    *t = {};
    t->net = net;
    t->device = device;
    t->options = *options;
    Fit fit;
    if (!network_need_task(net, net->classifies, err) || !trainer_fit(net, device, options, &fit, err)) return false;
    t->spec = fit.spec;
    t->layout = feed_layout(net, &t->spec);
    if (!make_plans(t, &fit.sizes, err) ||
        !engine_open(&t->engine, device, net, t->spec.type, &fit.sizes, nullptr, err))
        return false;
    if (options->ranks && !share_tuning(t, err)) return false;
    for (int i = 0; i < options->size_count; i++)
        if (!engine_load(&t->engine, &t->plans[i], err)) return false;
    return open_slots(t, err) && write_start(t, err);
}

void trainer_close(Trainer *t)
{
    Device *d = t->device;
    if (!d) return;
    Error ignored = {};
    d->finish(d, QUEUE_COMPUTE, &ignored);
    for (PassSlot &slot : t->slots) {
        d->release(d, MEMORY_STAGING, slot.feed);
        d->fence_close(d, &slot.done);
    }
    for (int i = 0; t->plans && i < t->options.size_count; i++) engine_unload(&t->engine, &t->plans[i]);
    engine_close(&t->engine);
    arena_free(&t->arena);
    *t = {};
}

Feed trainer_feed(Trainer *t)
{
    char *feed = t->slots[t->submitted % PASSES_IN_FLIGHT].feed;
    return {feed + t->layout.input, (int *)(feed + t->layout.first_truth), (Truth *)(feed + t->layout.truths)};
}

bool trainer_submit(Trainer *t, int iteration, uint64_t seen, Size size, Error *err)
{
    Device *d = t->device;
    PassSlot *slot = &t->slots[t->submitted % PASSES_IN_FLIGHT];
    int passes = trainer_passes(t), number = (int)(t->submitted % passes);
    int images_before = (number * ranks_count(t->spec.ranks) + ranks_own(t->spec.ranks)) * t->spec.images;
    float rate = schedule_rate(&t->net->settings.schedule, t->options.seed, iteration);
    *(Pass *)slot->feed = {t->options.seed, seen + images_before, iteration, images_before / t->spec.mini_batch,
                           number == 0,     number == passes - 1, rate,      0};
    size_t used = t->layout.truths + trainer_feed(t).first_truth[t->spec.images] * sizeof(Truth);
    t->submitted++;

    const Size *sizes = t->options.sizes;
    const Plan *plan =
        t->plans +
        (std::find_if(sizes, sizes + t->options.size_count, [&](Size s) { return same_size(s, size); }) - sizes);
    return d->copy(d, QUEUE_COMPUTE, t->engine.blocks[BLOCK_FEED], slot->feed, used, err) && d->run(d, plan, err) &&
           d->copy(d, QUEUE_COMPUTE, slot->report, t->engine.blocks[BLOCK_REPORT], t->engine.sizes.blocks[BLOCK_REPORT],
                   err) &&
           d->fence_set(d, slot->done, QUEUE_COMPUTE, err);
}

// Returns the tallies of the next head.
static const Tally *add_head(const Trainer *t, const Head *head, const Tally *tallies, HeadOutcome *outcome)
{
    for (int image = 0; image < t->spec.images; image += t->spec.mini_batch) {
        Tally sum = {};
        for (int i = 0; i < t->spec.mini_batch * TALLY_PARTS; i++) tally_add(&sum, *tallies++);
        outcome->loss += sum.box_squares < LARGEST_TALLY ? head_loss(head, sum) : INFINITY;  // as the guard sees it
        outcome->iou_sum += sum.iou;
        outcome->assigned += sum.assigned;
    }
    return tallies;
}

bool trainer_collect(Trainer *t, const Outcome **outcome, Error *err)
{
    const PassSlot *slot = &t->slots[t->collected++ % PASSES_IN_FLIGHT];
    *outcome = nullptr;
    watch_waiting(t->spec.ranks, true);
    bool done = t->device->fence_wait(t->device, slot->done, err);
    watch_waiting(t->spec.ranks, false);
    if (!done) return false;
    const Pass *pass = (const Pass *)slot->feed;
    const Guard *guard = (const Guard *)slot->report;
    const Tally *tallies = (const Tally *)(guard + 1);
    const Network *net = t->net;
    for (int rank = 0; rank < ranks_count(t->spec.ranks); rank++) {
        HeadOutcome *head = t->outcome.heads;
        for (const Layer *l = net->layers; l < net->layers + net->layer_count; l++) {
            if (!l->head) continue;
            if (pass->first && rank == 0) *head = {l->index, 0, 0, 0};
            tallies = add_head(t, l->head, tallies, head++);
        }
    }
    double loss = 0;
    for (int i = 0; i < net->head_count; i++) loss += t->outcome.heads[i].loss;
    t->outcome = {pass->iteration, pass->rate, (float)(loss / net->head_count / settings_batch(&net->settings)), *guard,
                  t->outcome.heads};
    if (pass->last) *outcome = &t->outcome;
    return true;
}
