#include "train/inputs.h"

#include <unistd.h>

#include <atomic>
#include <initializer_list>

#include "base/system.h"
#include "base/text.h"
#include "data/classes.h"
#include "data/masks.h"
#include "data/tally.h"
#include "image/image.h"
#include "train/backup.h"

static void read_valid(Inputs *in, ValidUse use, DatasetRules rules, Pool *pool, Error *err)
{
    const DataFile *data = &in->data;
    bool named = data->valid.value != nullptr;
    if (use == VALID_UNUSED || (!named && (use == VALID_IF_NAMED || in->lists_faulty))) return;
    if (!named)
        warn("%s has no `valid` list, so %s scores the training images", data->path, in->labels ? "-topk" : "-map");
    rules.max_truths = 0;
    if (dataset_read(data, named ? "valid" : "train", named ? data->valid : data->train, &rules, pool, &in->arena,
                     &in->valid, err) &&
        !in->labels)
        dataset_read_difficult(data, &in->valid, &rules, pool, &in->arena, &in->difficult, err);
}

// Each reader gets an Error of its own, because some take an earlier fault for theirs.
static void read_lists(Inputs *in, const InputOptions *options, Pool *pool, Error *err)
{
    Error names = {}, train = {}, valid = {};
    ClassCount classes = {in->net.classes, in->net.cfg, in->net.classes_line};
    if (options->classifier && !classes_read(&in->data, classes, &in->arena, &in->labels, &in->names, &names)) {
        in->lists_faulty = true;  // without labels no list can be read
        fail_with(err, &names);
        return;
    }
    if (!options->classifier && !names_read(&in->data, classes, &in->arena, &in->names, &names)) in->names = nullptr;
    DatasetRules rules = {classes,   in->names, true, options->skip_bad, in->net.settings.augmentation.max_truths,
                          in->labels};
    in->lists_faulty = !dataset_read(&in->data, "train", in->data.train, &rules, pool, &in->arena, &in->train, &train);
    masks_check(&in->net, &in->train);
    read_valid(in, options->valid, rules, pool, &valid);
    in->lists_faulty |= failed(&valid);
    for (const Error *part : {&names, &train, &valid}) fail_with(err, part);
}

bool inputs_read(Inputs *in, const InputOptions *options, Pool *pool, Error *err)
{
    Error data = {};
    in->has_net =
        network_read(&in->net, options->cfg, true, err) && network_need_task(&in->net, options->classifier, err);
    if (datafile_read(options->data, &in->arena, &in->data, &data)) {
        if (in->has_net) read_lists(in, options, pool, err);
        if (options->saves) backup_check(&in->data, &data);
    }
    fail_with(err, &data);
    return !failed(err);
}

void inputs_free(Inputs *in)
{
    network_free(&in->net);
    arena_free(&in->arena);
}

// ---------------------------------------------------------------- pixels

struct Bar {
    const Dataset *dataset;
    bool shown;
    std::atomic<int> done;
    std::atomic<double> next_time;
};

static void bar_advance(Bar *bar)
{
    constexpr char FULL[] = "##############################";
    constexpr int WIDTH = sizeof FULL - 1;
    constexpr double SECONDS_BETWEEN_DRAWS = 0.1;
    int done = ++bar->done, count = bar->dataset->count;
    double now = seconds_now(), due = bar->next_time;
    if (bar->shown && now >= due && bar->next_time.compare_exchange_strong(due, now + SECONDS_BETWEEN_DRAWS))
        fprintf(stderr, "\rDecoding [%-*.*s] %d of %d", WIDTH, (int)((int64_t)done * WIDTH / count), FULL, done, count);
}

static bool decode_sample(const Network *net, const Sample *sample, FileChecksum *sum, Error *err)
{
    return image_verify(sample->path, net->settings.channels, err) && (!sum || checksum_file(sample->path, sum, err));
}

// Only the first few faults are shown, so those images are decoded again for their messages.
static void report_damage(const Network *net, const Dataset *dataset, const bool *damaged, bool skip_bad, Arena *arena,
                          Error *err)
{
    FaultTally tally = {};
    for (int i = 0; i < dataset->count; i++) {
        if (!damaged[i]) continue;
        const Sample *sample = &dataset->samples[i];
        Error cause = {}, place = {};
        if (tally_has_room(&tally) && decode_sample(net, sample, nullptr, &cause))
            fail(&cause, "%s: it decodes only at times", text_show(sample->path).text);
        if (sample->line) fail(&place, "%s:%d: %s", text_show(dataset->list).text, sample->line, cause.message);
        tally_add(&tally, sample->line ? place.message : cause.message, arena, err);
    }
    tally_report(&tally, text_show(dataset->list).text, "images that do not decode",
                 skip_bad ? "-skip_bad leaves them out" : "replace them, or take them off the list",
                 skip_bad ? nullptr : err);
}

bool inputs_decode(const Network *net, const Dataset *dataset, bool skip_bad, Pool *pool, FileChecksum *sums,
                   Error *err)
{
    if (dataset->count == 0) return true;
    Arena arena = {};
    bool *damaged = ARENA_NEW(&arena, bool, dataset->count, err);
    if (!damaged) return false;
    Bar bar = {dataset, isatty(STDERR_FILENO) == 1 && notes_are_shown(), {0}, {0}};
    pool_for(pool, dataset->count, [&](int i, int) {
        Error cause = {};
        damaged[i] = !decode_sample(net, &dataset->samples[i], sums ? &sums[i] : nullptr, &cause);
        bar_advance(&bar);
    });
    if (bar.shown) fputs("\r\033[K", stderr);
    report_damage(net, dataset, damaged, skip_bad, &arena, err);
    arena_free(&arena);
    return !failed(err);
}
