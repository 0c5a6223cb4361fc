#include "train/train.h"

#include <stdio.h>

#include "api/options.h"
#include "api/session.h"
#include "api/validate.h"
#include "base/c_locale.h"

static_assert((int)DARKNET_COMPLETE == TRAIN_COMPLETE && (int)DARKNET_TIME_LIMIT == TRAIN_TIME_LIMIT &&
                  (int)DARKNET_PATIENCE == TRAIN_PATIENCE && (int)DARKNET_CANCELLED == TRAIN_CANCELLED &&
                  (int)DARKNET_FAILED == TRAIN_FAILED,
              "the end is passed on as it is");

struct darknet_trainer {
    Arena arena, metrics_arena;
    Device *device;
    Training *training;
    darknet_metrics metrics;
    Error error;  // of this file's own work
};

static TrainOptions read_options(darknet_train_options o, Error *err)
{
    CHECK_RANGE(o, seed, 0, (double)INT64_MAX, err);
    if (o.seed && !o.seed_given) fail(err, "options.seed is set, so set options.seed_given to 1 too");
    CHECK_RANGE(o, cache, -1, INT32_MAX, err);
    CHECK_RANGE(o, map_epochs, 0, INT32_MAX, err);
    CHECK_RANGE(o, patience, 0, INT32_MAX, err);
    CHECK_RANGE(o, time_limit, 0, 1e9, err);
    options_thresholds(&o, err);
    TrainOptions options = {};
    options.clear = o.clear;
    options.seed_given = o.seed_given;
    options.seed = (uint64_t)o.seed;
    options.skip_bad = o.skip_bad;
    options.cache_limited = o.cache != 0;
    options.cache_limit = max_int(o.cache, 0) * MIB;
    options.map = o.map || o.patience;
    options.map_epochs = o.map_epochs;
    options.iou_thresh = o.iou_thresh;
    options.thresh = o.thresh;
    options.patience = o.patience;
    options.time_limit = o.time_limit;
    options.cancel = o.cancel;
    options.absolute_backup = true;
    return options;
}

static void trainer_free(darknet_trainer *t)
{
    if (t->device) device_take_turn([&] { t->device->close(t->device); });
    arena_free(&t->metrics_arena);
    Arena arena = t->arena;
    arena_free(&arena);
}

// Opening and closing a run can take minutes, for which one on the CPU need not hold up the others.
template <typename Work>
static auto take_turn_if_gpu(const darknet_trainer *t, Work work)
{
    return t->device->hardware.backend == BACKEND_GPU ? device_take_turn(work) : work();
}

static bool open_training(darknet_trainer *t, TrainOptions *options, const DeviceChoice *choice, Error *err)
{
    for (const char **path : {&options->data, &options->cfg, &options->weights})
        if (*path && !(*path = arena_printf(&t->arena, err, "%s", *path))) return false;
    t->device = device_take_turn([&] { return device_open(choice, err); });
    if (t->device) t->training = take_turn_if_gpu(t, [&] { return train_open(options, t->device, err); });
    return t->training != nullptr;
}

darknet_trainer *darknet_train_open(const char *data, const char *cfg, const char *weights,
                                    const darknet_train_options *given)
{
    CLocale locale;
    Error err = {};
    darknet_train_options o = options_copy(given, &err);
    TrainOptions options = read_options(o, &err);
    if (check_path(".data file", data, &err)) options.data = data;
    if (check_path("cfg", cfg, &err)) options.cfg = cfg;
    if (weights && *weights) options.weights = weights;
    DeviceChoice choice;
    Arena arena = {};
    bool checked = options_device(o, &choice, &options.precision, &err);
    darknet_trainer *t = checked ? ARENA_NEW(&arena, darknet_trainer, 1, &err) : nullptr;
    if (t) t->arena = arena;
    if (t && open_training(t, &options, &choice, &err)) return t;
    if (t) trainer_free(t);
    error_keep(&err);
    return nullptr;
}

// A validation that fails leaves a warning, and is no step.
int darknet_train_step(darknet_trainer *t, darknet_step *step)
{
    CLocale locale;
    TrainStep s;
    do {
        if (!t || failed(&t->error) || !train_step(t->training, &s)) return 0;
    } while (s.event == TRAIN_SCORE && isnan(s.score));
    bool scored = s.event == TRAIN_SCORE;
    arena_free(&t->metrics_arena);
    if (scored && !metrics_from_map(s.map, s.names, s.scored_images, &t->metrics_arena, &t->metrics, &t->error))
        return 0;
    if (step)
        *step = {scored ? &t->metrics : nullptr,
                 (long long)s.images,
                 s.best_score,
                 s.iteration,
                 s.max_iterations,
                 s.loss,
                 s.average_loss,
                 s.rate,
                 (float)s.seconds,
                 {}};
    return 1;
}

int darknet_train_close(darknet_trainer *t, darknet_train_result *result)
{
    CLocale locale;
    if (result) *result = {0, DARKNET_FAILED, 0, "", "", {}};
    if (!t) return -1;
    Error err = t->error;
    TrainResult own;
    take_turn_if_gpu(t, [&] { train_close(t->training, &own, &err); });
    trainer_free(t);
    if (result) {
        *result = {own.best_score, failed(&err) ? (int)DARKNET_FAILED : own.end, own.iteration, "", "", {}};
        snprintf(result->weights, sizeof result->weights, "%s",
                 *own.final_weights ? own.final_weights : own.resume.weights);
        snprintf(result->best_weights, sizeof result->best_weights, "%s", own.best_weights);
    }
    return error_keep(&err);
}
