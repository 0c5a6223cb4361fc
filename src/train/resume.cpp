#include "train/resume.h"

#include <string.h>

#include "base/checksum.h"
#include "train/checkpoint_files.h"
#include "train/fingerprint.h"
#include "train/optimizer.h"

static int batch_of(const Fingerprint &asked)
{
    return asked.mini_batch * asked.subdivisions;
}

static bool same_batch(const Fingerprint &a, const Fingerprint &b)
{
    return a.mini_batch == b.mini_batch && a.subdivisions == b.subdivisions;
}

// ---------------------------------------------------------------- weights and state

static bool read_state(Resume *s, const char *weights, Inputs *in, Error *err)
{
    if (!checkpoint_files_read_state(weights, &in->arena, &s->stored, &s->path, err)) return false;
    if (!s->path || s->stored.value_count == params_value_count(&in->model.net.layout)) return true;
    warn("%s is not used: it belongs to a network of %zu values, and %s has %zu", s->path, s->stored.value_count,
         in->model.net.cfg, params_value_count(&in->model.net.layout));
    s->path = nullptr;
    return true;
}

// SGD's momentum is a sum, and Adam's a mean: neither can use the other's.
static bool keeps_momentum(const Resume *s, const Network *net)
{
    return s->path && (s->stored.arrays[ARRAY_SQUARES] != nullptr) == net->settings.adam.on;
}

// Those of the .data file only ever start a run, so what they have seen does not count.
static bool read_first_weights(Inputs *in, Error *err)
{
    const DataEntry &weights = in->model.data.weights;
    if (!datafile_require(&in->model.data, "weights", weights, err)) return false;
    bool ok = model_load_weights(&in->model, weights.value, WEIGHTS_SOME, err);
    in->model.net.seen = 0;
    return ok;
}

// Frozen layers that no file has filled never learn, and under stopbackward their unmeasured statistics give NaN.
// With all layers frozen, nothing learns. Unless `weights_known`, the command that trains may yet name a file.
static bool check_frozen_layers(const Network *net, bool weights_known, Error *err)
{
    int frozen = net->layer_count - 1, first_random = net->layer_count, last_learning = -1;
    while (frozen >= 0 && net->layers[frozen].stop_backward != 1 && !net->layers[frozen].learning.only_statistics)
        frozen--;
    if (frozen < 0) return true;
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++) {
        if (p->role == PARAM_CONSTANTS) continue;
        if (p->layer >= net->layers_loaded) first_random = min_int(first_random, p->layer);
        last_learning = max_int(last_learning, p->layer);
    }
    const Layer *l = &net->layers[frozen];
    const char *key = l->stop_backward == 1 ? "stopbackward" : "train_only_bn";
    int line = section_line(l->source, key);
    if (frozen >= last_learning)
        return fail(err, "%s:%d: %s=1: freezes every layer that has weights; move it to an earlier layer", net->cfg,
                    line, key);
    if (frozen < first_random) return true;
    if (weights_known)
        return fail(err,
                    "%s:%d: %s=1: freezes layers %d to %d at random weights; start from weights that hold them, or "
                    "remove this line",
                    net->cfg, line, key, net->layers[first_random].number, l->number);
    note("%s:%d: %s=1: freezes layers 0 to %d, so `train` needs weights that hold them", net->cfg, line, key,
         l->number);
    return true;
}

bool resume_check(Inputs *in, Error *err)
{
    Error cause = {};
    if (in->model.data.weights.value &&
        !(network_init_params(&in->model.net, 0, &cause) && read_first_weights(in, &cause)))
        return fail_with(err, &cause);
    return check_frozen_layers(&in->model.net, in->model.data.weights.value != nullptr, err);
}

bool resume_read(Resume *s, const TrainOptions *options, Inputs *in, Error *err)
{
    Network *net = &in->model.net;
    uint64_t seed = options->seed;
    if (!network_init_params(net, seed, err)) return false;
    if (options->weights && !model_load_weights(&in->model, options->weights, WEIGHTS_SOME, err)) return false;
    if (!options->weights && in->model.data.weights.value) {
        note("Starting from %s", in->model.data.weights.value);
        if (!read_first_weights(in, err)) return false;
    } else if (!options->weights && !net->classifies) {
        note("Starting from random weights; a new project with -weights yolo11n (AGPL-3.0) ends sooner, and can end "
             "better");
    }
    if (options->weights && !options->clear && !read_state(s, options->weights, in, err)) return false;
    if (!check_frozen_layers(net, true, err)) return false;

    Fingerprint asked = fingerprint_of(net, &in->train);
    const Progress &stored = s->stored.progress;
    uint64_t batch = batch_of(asked), last = net->settings.schedule.max_batches;
    uint64_t done = s->path ? stored.iteration : options->clear ? 0 : net->seen / batch;
    bool own_end = s->path && done == last && (in->lists_invalid || asked.list == s->stored.asked.list);
    if (done >= last && !own_end)
        return fail(
            err,
            "%s has been trained for %llu iterations, and %s ends at max_batches=%llu; add -clear to count from "
            "0, or raise max_batches",
            options->weights, (unsigned long long)done, net->cfg, (unsigned long long)last);
    s->finished = own_end && (!options->map || stored.scored_at == stored.iteration);
    Progress progress = s->path ? stored : Progress{seed, done * batch, 0, (int)done, (int)done, -1, 0, {}};
    // The mAP in a state of version 1 counts the classes without labels too.
    if (s->path && s->stored.version == 1 && !net->classifies) progress.best_map = 0;
    if (options->seed_given) progress.seed = seed;
    int adam_since = keeps_momentum(s, net) ? s->stored.adam_since : (int)done;
    s->state = {progress, asked, {}, 0, "", adam_since, params_value_count(&net->layout), {}, key_checksums(net)};
    return true;
}

static void announce(const Resume *s, const TrainOptions *options, const Inputs *in)
{
    const Fingerprint &then = s->stored.asked, &now = s->state.asked;
    int done = s->state.progress.iteration;
    if (!s->path) {
        if (done)
            note("Going on after iteration %d; %s has no .state file to go with it, so momentum restarts from 0", done,
                 options->weights);
        return;
    }
    note("Resuming after iteration %d, with %s", done, s->path);
    if (!keeps_momentum(s, &in->model.net)) note("It was saved by another optimiser, so momentum restarts from 0");
    KeyChecksums keys = s->state.keys, keys_then = s->stored.version > 1 ? s->stored.keys : keys;
    const struct {
        bool changed;
        const char *what, *where;
    } parts[] = {
        {then.schedule != now.schedule, "the schedule or the rules of the update", in->model.net.cfg},
        {keys_then.heads != keys.heads, "the loss, or another key of a head,", in->model.net.cfg},
        {keys_then.layers != keys.layers, "a layer", in->model.net.cfg},
        {!same_batch(then, now), "batch or subdivisions", in->model.net.cfg},
        {then.augmentation != now.augmentation, "the input size or the augmentation", in->model.net.cfg},
        {then.list != now.list, "the list of images, or a label,", in->train.list},
        {s->stored.progress.seed != s->state.progress.seed, "the seed", "-seed"},
    };
    for (const auto &part : parts)
        if (part.changed)
            warn("%s: %s has changed since %s was saved; going on with the new one", part.where, part.what, s->path);
}

// ---------------------------------------------------------------- the plan

// The lines of the tuning count in any order, which depends on what else the user's cache holds.
static PlanRecord plan_record(const Trainer *t, const char *tuning)
{
    PlanRecord plan = {0, t->spec.type, t->spec.images, t->spec.mini_batch, "", ranks_count(t->spec.ranks) - 1};
    snprintf(plan.device, sizeof plan.device, "%.*s", (int)sizeof plan.device - 1, t->device->name);
    plan.hash = checksum_add(0, &plan, sizeof plan);
    while (*tuning) {
        size_t length = strcspn(tuning, "\n");
        plan.hash += checksum_add(0, tuning, length);
        tuning += length + (tuning[length] == '\n');
    }
    return plan;
}

// Asks for the stored plan, as far as the device and the user's wishes allow. Returns whether the tuning is in force.
static bool ask_for_plan(const Resume *s, Device *device, TrainerOptions *options, Error *err)
{
    const Precision PRECISIONS[] = {PRECISION_FP32, PRECISION_FP16, PRECISION_BF16};  // by Type
    const PlanRecord &plan = s->stored.plan;
    if (strncmp(plan.device, device->name, sizeof plan.device - 1) != 0) return false;
    bool suits = plan.type == TYPE_F32 || device->hardware.tensor_cores;
    if (options->precision == PRECISION_DEFAULT && suits) options->precision = PRECISIONS[plan.type];
    if (options->precision != PRECISIONS[plan.type] || !same_batch(s->stored.asked, s->state.asked)) return false;
    if (plan.other_ranks != ranks_count(options->ranks) - 1) return false;
    if (s->stored.asked.augmentation == s->state.asked.augmentation) options->max_images = plan.images;
    return !*s->stored.tuning || device->adopt_tuning(device, s->stored.tuning, err);
}

// A resume tunes only the sizes still to come, so its hash is the stored one.
static void compare_plans(Resume *s, bool adopted)
{
    PlanRecord *now = &s->state.plan;
    const PlanRecord &then = s->stored.plan;
    if (adopted && now->images == then.images && now->mini_batch == then.mini_batch &&
        s->stored.asked.augmentation == s->state.asked.augmentation)
        now->hash = then.hash;
    else if (now->hash != then.hash)
        warn("%s: its plan (%d images at once in %s on the %s, with the ranks and libraries of that run) cannot be "
             "reused; planning anew, so the weights may round differently from an uninterrupted run's",
             s->path, then.images, type_name((Type)then.type), then.device);
}

static bool restore_array(const Resume *s, StateArray array, float factor, Trainer *t, Error *err)
{
    size_t bytes = t->executor.sizes.blocks[ARRAY_BLOCKS[array]];
    if (!s->stored.arrays[array] || !bytes) return true;
    Arena arena = {};
    float *block = ARENA_NEW(&arena, float, t->net->layout.size, err);
    if (!block) return false;
    if (array == ARRAY_EMA || array == ARRAY_LIVE) memcpy(block, t->net->params, bytes);  // for the constants
    params_unpack(&t->net->layout, s->stored.arrays[array], block);
    for (size_t i = 0; i < t->net->layout.size; i++) block[i] *= factor;
    bool ok = array == ARRAY_LIVE ? executor_set_params(&t->executor, block, err)
                                  : executor_write(&t->executor, ARRAY_BLOCKS[array], block, bytes, err);
    arena_free(&arena);
    return ok;
}

// A gradient is a sum over the batch, so what is made of gradients is scaled along with that.
static bool restore(const Resume *s, Trainer *t, Error *err)
{
    float factor = (float)batch_of(s->state.asked) / (float)batch_of(s->stored.asked);
    return (!keeps_momentum(s, t->net) || (restore_array(s, ARRAY_MOMENTUM, factor, t, err) &&
                                           restore_array(s, ARRAY_SQUARES, factor * factor, t, err))) &&
           restore_array(s, ARRAY_EMA, 1, t, err) && restore_array(s, ARRAY_LIVE, 1, t, err) &&
           executor_write(&t->executor, BLOCK_REPORT, &s->state.progress.scaler, sizeof(GradScaler), err);
}

bool resume_open_trainer(Resume *s, const TrainOptions *options, Inputs *in, Device *device, size_t reserve, Trainer *t,
                         Error *err)
{
    announce(s, options, in);
    Progress *progress = &s->state.progress;
    Size *sizes;
    int count =
        schedule_sizes(&in->model.net.settings, progress->seed, progress->iteration + 1, &in->arena, &sizes, err);
    TrainerOptions wish = {options->precision,  progress->seed, sizes, count, 0, reserve, false,
                           s->state.adam_since, options->ranks};
    bool adopted = s->path && ask_for_plan(s, device, &wish, err);
    ranks_broadcast(options->ranks, 0, &wish.precision, sizeof wish.precision);  // their GPUs may differ
    if (failed(err) || !trainer_open(t, &in->model.net, device, &wish, err)) return false;
    const char *tuning = device->tuning(device, &in->arena, err);
    if (!tuning) return false;
    s->state.plan = plan_record(t, tuning);
    if (s->path) compare_plans(s, adopted);
    if (!s->path || s->stored.plan.type != t->spec.type) progress->scaler = initial_grad_scaler(t->spec.type);
    note("Seed %llu, plan %08x. %d images at once in %s take %zu MiB on the %s", (unsigned long long)progress->seed,
         s->state.plan.hash, t->spec.images, type_name(t->spec.type), executor_bytes(&t->executor.sizes) / MIB + 1,
         device->name);
    return !s->path || restore(s, t, err);
}
