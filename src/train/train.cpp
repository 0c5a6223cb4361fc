#include "train/train.h"

#include <sys/random.h>

#include <algorithm>

#include "base/system.h"
#include "data/loader.h"
#include "net/weights.h"
#include "train/checkpoint.h"
#include "train/log.h"
#include "train/profile.h"
#include "train/validation.h"

struct Run {
    const TrainOptions *options;
    Device *device;
    Arena arena;
    Network net;
    DataFile data;
    Dataset dataset;
    uint64_t seed;
    int first_iteration;
    Trainer trainer;
    Loader *loader;
    Validation validation;
    Checkpoints checkpoints;
    TrainLog log;
};

// ---------------------------------------------------------------- before the first iteration

static bool read_lists(Run *r, Error *err)
{
    const char **names;
    ClassCount classes = {r->net.classes, r->net.cfg, r->net.classes_line};
    if (!names_read(&r->data, classes, &r->arena, &names, err)) return false;
    DatasetRules rules = {classes, names, true, r->options->skip_bad, r->net.settings.augmentation.max_truths};
    Error valid = {};
    dataset_read(&r->data, "train", r->data.train, &rules, r->device->pool, &r->arena, &r->dataset, err);
    if (r->options->map && !validation_read(&r->validation, &r->data, &rules, r->device->pool, &r->arena, &valid))
        fail_with(err, &valid);
    return !failed(err);
}

static bool read_weights(Run *r, Error *err)
{
    const TrainOptions *options = r->options;
    Network *net = &r->net;
    if (!network_init_params(net, r->seed, err)) return false;
    if (options->weights && !weights_load(net, options->weights, WEIGHTS_SOME, err)) return false;
    if (options->clear) net->seen = 0;
    uint64_t done = net->seen / settings_batch(&net->settings);
    if (done >= (uint64_t)net->settings.schedule.max_batches)
        return fail(err,
                    "%s has been trained for %llu iterations, and %s ends at max_batches=%d; add -clear to count from "
                    "0, or raise max_batches",
                    options->weights, (unsigned long long)done, net->cfg, net->settings.schedule.max_batches);
    if (done) note("Going on after iteration %d; a .weights file holds no momentum, so that starts from 0", (int)done);
    r->first_iteration = (int)done + 1;
    return true;
}

// Whatever can be checked is, so that all faults are reported in one go.
static bool read_inputs(Run *r, Error *err)
{
    Error data = {}, weights = {};
    bool have_net = network_read(&r->net, r->options->cfg, true, err) && network_need_head(&r->net, err);
    if (datafile_read(r->options->data, &r->arena, &r->data, &data) && have_net) read_lists(r, &data);
    if (have_net) read_weights(r, &weights);
    fail_with(err, &data);
    fail_with(err, &weights);
    return !failed(err);
}

static bool open_trainer(Run *r, Error *err)
{
    Size *sizes;
    int count = schedule_sizes(&r->net.settings, r->seed, r->first_iteration, &r->arena, &sizes, err);
    TrainerOptions options = {
        r->options->precision, r->seed, sizes, count, 0, r->options->map ? validation_reserve(&r->net) : 0, false};
    if (!count || !trainer_open(&r->trainer, &r->net, r->device, &options, err)) return false;
    const PassSpec *spec = &r->trainer.spec;
    note("Seed %llu. %d images at once in %s take %zu MiB on the %s", (unsigned long long)r->seed, spec->images,
         type_name(spec->type), engine_bytes(&r->trainer.engine.sizes) / MIB + 1, r->device->name);
    return true;
}

// A share of what is free now, on the device and on the host, within the user's limit.
static StoreOptions image_rooms(const Run *r, double share_of_free, double share_of_limit)
{
    size_t limit = r->options->cache_limited ? (size_t)((double)r->options->cache_limit * share_of_limit) : SIZE_MAX;
    bool gpu = r->device->hardware.backend == BACKEND_GPU;
    StoreOptions rooms = {};
    rooms.device_room = gpu ? std::min(limit, (size_t)((double)engine_room(r->device) * share_of_free)) : 0;
    rooms.host_room = std::min(limit - rooms.device_room, (size_t)((double)host_memory_available() * share_of_free));
    return rooms;
}

static bool open_images(Run *r, Error *err)
{
    const Settings *settings = &r->net.settings;
    const PassSpec *spec = &r->trainer.spec;
    double valid_share = r->options->map ? 0.125 : 0;
    if (r->options->map && !validation_open(&r->validation, &r->net, r->options, &r->trainer.engine,
                                            image_rooms(r, valid_share, valid_share), r->dataset.count, err))
        return false;
    StoreOptions rooms = image_rooms(r, 0.5, 1 - valid_share);
    LoaderOptions options = {settings->augmentation,
                             r->seed,
                             (int64_t)(r->first_iteration - 1) * settings_batch(settings),
                             spec->images,
                             settings->channels,
                             max_int(spec->w, spec->h),
                             rooms.device_room,
                             rooms.host_room,
                             r->options->skip_bad};
    r->loader = loader_open(r->device, &r->dataset, &options, err);
    return r->loader != nullptr;
}

// ---------------------------------------------------------------- the loop

// Collects passes until at most `keep` are in flight.
static bool collect(Run *r, int keep, Error *err)
{
    while (trainer_in_flight(&r->trainer) > keep) {
        const Outcome *outcome;
        if (!trainer_collect(&r->trainer, &outcome, err)) return false;
        if (outcome && !log_iteration(&r->log, &r->trainer, outcome, err)) return false;
    }
    return true;
}

static bool submit_pass(Run *r, int iteration, Error *err)
{
    const Settings *settings = &r->net.settings;
    Size size = schedule_size(settings, r->seed, iteration);
    Feed feed = trainer_feed(&r->trainer);
    double start = seconds_now();
    if (!loader_next(r->loader, size.w, size.h, (Picture *)feed.input, feed.first_truth, feed.truths, err))
        return false;
    r->log.load_seconds += seconds_now() - start;
    return trainer_submit(&r->trainer, iteration, (uint64_t)(iteration - 1) * settings_batch(settings), size, err) &&
           loader_release(r->loader, err);
}

static bool save_and_score(Run *r, int iteration, Error *err)
{
    int tags = checkpoints_due(&r->checkpoints, iteration);
    bool score = validation_due(&r->validation, iteration), best = false;
    if (!tags && !score) return true;
    if (!collect(r, 0, err) || !checkpoints_snapshot(&r->checkpoints, &r->trainer, iteration, err)) return false;
    if (tags) checkpoints_save(&r->checkpoints, tags);
    if (score && !validation_run(&r->validation, r->checkpoints.params, iteration, &best, err)) return false;
    if (tags & TAG_FINAL && !checkpoints_finish(&r->checkpoints, err)) return false;
    if (best) checkpoints_save(&r->checkpoints, TAG_BEST);
    return true;
}

static bool train(Run *r, Error *err)
{
    // The CPU has finished a pass when it has been submitted, so its line need not wait.
    int ahead = r->device->hardware.backend == BACKEND_GPU ? PASSES_IN_FLIGHT - 1 : 0;
    r->log = log_start(&r->net);
    for (int iteration = r->first_iteration; iteration <= r->net.settings.schedule.max_batches; iteration++) {
        for (int pass = 0; pass < trainer_passes(&r->trainer); pass++)
            if (!submit_pass(r, iteration, err) || !collect(r, iteration == r->first_iteration ? 0 : ahead, err))
                return false;
        if (!save_and_score(r, iteration, err)) return false;
    }
    return checkpoints_finish(&r->checkpoints, err);
}

static bool benchmark(Run *r, Error *err)
{
    return submit_pass(r, r->net.settings.schedule.max_batches, err) &&
           profile_print(&r->net, r->device, &r->trainer.plans[0], err);
}

static uint64_t fresh_seed()
{
    uint32_t seed = 0;  // short enough to type
    return getrandom(&seed, sizeof seed, 0) == sizeof seed ? seed : (uint32_t)(seconds_now() * 1e3);
}

bool train_detector(const TrainOptions *options, Device *device, Error *err)
{
    Run r = {};
    r.options = options;
    r.device = device;
    r.seed = options->seed_given ? options->seed : fresh_seed();
    bool ok = read_inputs(&r, err);
    if (ok) network_print(&r.net);
    ok = ok && checkpoints_open(&r.checkpoints, &r.net, &r.data, device, &r.arena, err) && open_trainer(&r, err) &&
         open_images(&r, err) && (options->benchmark_layers ? benchmark(&r, err) : train(&r, err));

    checkpoints_close(&r.checkpoints);
    loader_close(r.loader);
    validation_close(&r.validation);
    trainer_close(&r.trainer);
    network_free(&r.net);
    arena_free(&r.arena);
    return ok;
}
