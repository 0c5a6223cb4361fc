#include "train/checkpoint.h"

#include <algorithm>

#include "base/c_locale.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/weights.h"
#include "train/checkpoint_files.h"

// Darknet's 100 iterations between `last` files now take well under a second.
constexpr double DEFAULT_SECONDS_BETWEEN_LAST = 30;

static bool open_snapshot(Checkpoints *c, Arena *arena, Error *err)
{
    const Ema &average = c->net->settings.ema;
    bool used[ARRAY_COUNT] = {true, c->net->settings.adam.on, average.decay > 0 && !average.is_result,
                              average.is_result};
    if (!c->backup) std::fill_n(used, ARRAY_COUNT, false);
    size_t size = c->net->layout.size, blocks = 1 + std::count(used, used + ARRAY_COUNT, true);
    float *last = c->params =
        (float *)c->device->allocate(c->device, MEMORY_STAGING, blocks * size * sizeof(float), "checkpoints", err);
    for (int array = 0; c->params && array < ARRAY_COUNT; array++) {
        if (!used[array]) continue;
        c->blocks[array] = last += size;
        c->packed[array] = ARENA_NEW(arena, float, params_value_count(&c->net->layout), err);
    }
    return !failed(err);
}

bool checkpoints_open(Checkpoints *c, const Network *net, const DataFile *data, const Backup *backup, Device *device,
                      ResumePoint *newest, Arena *arena, Error *err)
{
    c->net = net;
    c->backup = backup;
    c->device = device;
    c->newest = newest;
    c->number_every = data->save_weights                                              ? data->save_weights
                      : net->classifies || net->settings.schedule.max_batches < 10000 ? 1000
                                                                                      : 10000;
    c->last_every = data->save_last ? data->save_last : 100;
    c->min_seconds_between_last = data->save_last ? 0 : DEFAULT_SECONDS_BETWEEN_LAST;
    c->last_time = seconds_now();
    return open_snapshot(c, arena, err);
}

// The average counts only once it has begun.
static RunState with_arrays(const Checkpoints *c, RunState state, int iteration)
{
    std::copy_n(c->packed, ARRAY_COUNT, state.arrays);
    if (iteration < c->net->settings.ema.first) state.arrays[ARRAY_EMA] = nullptr;
    return state;
}

void checkpoints_expect(const Checkpoints *c, const RunState *state, bool best)
{
    constexpr int NAMED = 3;  // last, final, and the one that is being written aside
    int numbered =
        c->net->settings.schedule.max_batches / c->number_every - state->progress.iteration / c->number_every;
    RunState largest = with_arrays(c, *state, c->net->settings.schedule.max_batches);
    backup_expect(c->backup,
                  clamp_int((int64_t)numbered + NAMED + best + (c->blocks[ARRAY_EMA] != nullptr), 0, INT32_MAX),
                  params_value_count(&c->net->layout) * sizeof(float) + state_bytes(&largest));
}

int checkpoints_due(const Checkpoints *c, int iteration)
{
    if (!c->backup) return 0;
    int tags = iteration % c->number_every == 0 ? TAG_NUMBER : 0;
    if (iteration == c->net->settings.schedule.max_batches) return tags | TAG_LAST | TAG_FINAL;
    bool rested = c->failing || seconds_now() - c->last_time >= c->min_seconds_between_last;
    return tags || (iteration % c->last_every == 0 && rested) ? tags | TAG_LAST : 0;
}

static bool keep_best(Checkpoints *c, Error *err)
{
    auto copy = [&](const void *values, size_t count) {
        float *kept = ARENA_NEW(&c->best.arena, float, count, err);
        if (kept) std::copy_n((const float *)values, count, kept);
        return kept;
    };
    c->best.state = c->state;
    for (const void *&array : c->best.state.arrays)
        if (array) array = copy(array, c->state.value_count);
    if (!failed(err)) c->best.params = copy(c->params, c->net->layout.size);
    return c->best.params != nullptr;
}

static void drop_kept_best(Checkpoints *c)
{
    arena_free(&c->best.arena);
    c->best = {};
}

static bool write_tag(const Checkpoints *c, int tag, const char *path, Error *err)
{
    if (tag == TAG_BEST && c->best.params)
        return checkpoint_files_save(path, c->net, c->best.params, c->best.state, err);
    if (tag != TAG_EMA) return checkpoint_files_save(path, c->net, c->params, c->state, err);
    return weights_save(c->net, c->blocks[ARRAY_EMA], c->state.progress.seen, c->net->layer_count, path, err);
}

static bool write_unsaved(Checkpoints *c, Error *err)
{
    ResumePoint saved = {c->state.progress.iteration, ""};
    char number[16];
    snprintf(number, sizeof number, "%d", saved.iteration);
    const char *const names[] = {"final", "best", number, "ema", "last"};
    report_write_metrics(c->report);  // first, so that a resume finds all its rows
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (c->state.arrays[array]) params_pack(&c->net->layout, c->blocks[array], c->packed[array]);
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (!(c->unsaved & 1 << i)) continue;
        backup_weights_path(c->backup, names[i], saved.weights);
        Error cause = {};
        if (!write_tag(c, 1 << i, saved.weights, &cause)) {
            const RunState *state = 1 << i == TAG_BEST && c->best.params ? &c->best.state : &c->state;
            fail_as(err, cause.kind, "%s was not saved after iteration %d; the earlier checkpoints are intact\n  %s",
                    text_show(saved.weights).text, state->progress.iteration, cause.message);
            continue;
        }
        log_line(LOG_VERBOSE, "Saved weights to %s", saved.weights);
        c->unsaved &= ~(1 << i);
        if (1 << i == TAG_BEST) drop_kept_best(c);
        if (1 << i == TAG_LAST) *c->newest = saved, c->newest_iteration = saved.iteration;
    }
    c->failing = c->unsaved != 0;
    return !c->failing;
}

static bool write_tags(Checkpoints *c, const RunState *state, int tags, Error *err)
{
    if (tags & TAG_BEST) drop_kept_best(c);
    c->state = with_arrays(c, *state, state->progress.iteration);
    c->unsaved |= tags | (tags & TAG_LAST && c->state.arrays[ARRAY_EMA] ? TAG_EMA : 0);
    return write_unsaved(c, err);
}

static void *write_or_warn(void *argument)
{
    const CheckpointSave *save = (const CheckpointSave *)argument;
    if (save != save->checkpoints->saves) pthread_join(save[-1].writer, nullptr);
    Error error = {};
    if (!write_tags(save->checkpoints, &save->state, save->tags, &error))
        warn("%s\n  training goes on, and will try again", error.message);
    return nullptr;
}

void checkpoints_wait(Checkpoints *c)
{
    if (c->save_count) pthread_join(c->saves[c->save_count - 1].writer, nullptr);
    c->save_count = 0;
}

// Tries once more what the next snapshot does not replace. The best score refers to the best weights, so they are kept.
static void leave_snapshot(Checkpoints *c)
{
    Error warned_of = {}, no_space = {};
    if (c->unsaved &= ~(TAG_LAST | TAG_EMA)) write_unsaved(c, &warned_of);
    int iteration = c->state.progress.iteration;
    if (c->unsaved & TAG_NUMBER) warn("the numbered checkpoint of iteration %d is given up", iteration);
    c->unsaved &= TAG_BEST;
    if (!c->unsaved || c->best.params || keep_best(c, &no_space)) return;
    warn("the best weights, of iteration %d, are given up: %s", iteration, no_space.message);
    drop_kept_best(c);
    c->unsaved = 0;
}

bool checkpoints_snapshot(Checkpoints *c, Trainer *trainer, Error *err)
{
    checkpoints_wait(c);
    leave_snapshot(c);
    size_t bytes = c->net->layout.size * sizeof(float);
    for (int array = 0; array < ARRAY_COUNT; array++)
        if (c->blocks[array] && !executor_read(&trainer->executor, ARRAY_BLOCKS[array], c->blocks[array], bytes, err))
            return false;
    Block result = c->net->settings.ema.is_result ? BLOCK_EMA : BLOCK_PARAMS;
    return executor_read(&trainer->executor, result, c->params, bytes, err);
}

void checkpoints_save(Checkpoints *c, const RunState *state, int tags)
{
    if (!c->backup) return;
    if (c->save_count == COUNT_OF(c->saves)) checkpoints_wait(c);
    if (tags & TAG_LAST) c->last_time = seconds_now();
    CheckpointSave *save = &c->saves[c->save_count];
    *save = {c, *state, tags, {}};
    if (thread_start<write_or_warn>(&save->writer, save) == 0) {
        c->save_count++;
        return;
    }
    write_or_warn(save);
    c->save_count = 0;
}

bool checkpoints_save_now(Checkpoints *c, const RunState *state, int tags, Error *err)
{
    checkpoints_wait(c);
    return !c->backup || write_tags(c, state, tags, err);
}

void checkpoints_close(Checkpoints *c)
{
    checkpoints_wait(c);
    drop_kept_best(c);
    if (c->params) c->device->release(c->device, MEMORY_STAGING, c->params);
}
