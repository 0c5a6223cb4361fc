#include "train/checkpoint.h"

#include <limits.h>

#include "base/file.h"
#include "base/system.h"
#include "net/weights.h"

// Darknet's 100 iterations between `last` files now take well under a second.
constexpr double DEFAULT_SECONDS_BETWEEN_LAST = 30;

bool checkpoints_open(Checkpoints *c, const Network *net, const DataFile *data, Device *device, Arena *arena,
                      Error *err)
{
    *c = {};
    c->net = net;
    c->device = device;
    c->number_every = data->save_weights                           ? data->save_weights
                      : net->settings.schedule.max_batches < 10000 ? 1000
                                                                   : 10000;
    c->last_every = data->save_last ? data->save_last : 100;
    c->least_seconds_between_last = data->save_last ? 0 : DEFAULT_SECONDS_BETWEEN_LAST;
    c->last_time = seconds_now();
    const char *stem = path_stem(net->cfg, arena, err);
    if (!stem || !folder_prepare(data->backup.value, err)) return false;
    c->prefix = arena_printf(arena, err, "%s/%s", data->backup.value, stem);
    c->params = (float *)device->allocate(device, MEMORY_STAGING, net->layout.size * sizeof(float), "checkpoints", err);
    return c->prefix && c->params;
}

int checkpoints_due(const Checkpoints *c, int iteration)
{
    int tags = iteration % c->number_every == 0 ? TAG_NUMBER : 0;
    if (iteration == c->net->settings.schedule.max_batches) return tags | TAG_LAST | TAG_FINAL;
    bool rested = seconds_now() - c->last_time >= c->least_seconds_between_last;
    return tags || (iteration % c->last_every == 0 && rested) ? tags | TAG_LAST : 0;
}

static void *write_tags(void *argument)
{
    Checkpoints *c = (Checkpoints *)argument;
    char number[16], path[PATH_MAX];
    snprintf(number, sizeof number, "%d", c->iteration);
    const char *const names[] = {number, "last", "best", "final"};
    uint64_t seen = (uint64_t)c->iteration * settings_batch(&c->net->settings);
    for (int i = COUNT_OF(names) - 1; i >= 0; i--) {
        if (!(c->tags & 1 << i)) continue;
        snprintf(path, sizeof path, "%s_%s.weights", c->prefix, names[i]);
        if (weights_save(c->net, c->params, seen, c->net->layer_count, path, &c->fault))
            note("Saved weights to %s", path);
    }
    return nullptr;
}

bool checkpoints_finish(Checkpoints *c, Error *err)
{
    if (c->writing) pthread_join(c->writer, nullptr);
    c->writing = false;
    bool ok = !failed(&c->fault) || fail_with(err, &c->fault);
    c->fault = {};
    return ok;
}

static void finish_or_warn(Checkpoints *c)
{
    Error fault = {};
    if (!checkpoints_finish(c, &fault)) warn("%s\nThe earlier checkpoints are intact.", fault.message);
}

bool checkpoints_snapshot(Checkpoints *c, Trainer *trainer, int iteration, Error *err)
{
    finish_or_warn(c);
    c->iteration = iteration;
    return engine_read(&trainer->engine, BLOCK_PARAMS, c->params, c->net->layout.size * sizeof(float), err);
}

void checkpoints_save(Checkpoints *c, int tags)
{
    finish_or_warn(c);
    c->tags = tags;
    if (tags & TAG_LAST) c->last_time = seconds_now();
    c->writing = pthread_create(&c->writer, nullptr, write_tags, c) == 0;
    if (!c->writing) write_tags(c);
}

void checkpoints_close(Checkpoints *c)
{
    if (!c->device) return;
    finish_or_warn(c);
    c->device->release(c->device, MEMORY_STAGING, c->params);
}
