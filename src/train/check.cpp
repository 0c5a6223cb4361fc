#include "train/check.h"

#include <stdio.h>

#include <algorithm>

#include "base/text.h"
#include "data/tally.h"
#include "train/schedule.h"
#include "train/summary.h"

// The sizes depend on the seed, but a schedule of any length meets nearly all.
static void check_sizes(const Network *net, Arena *arena, Error *err)
{
    Size *sizes;
    Error cause = {};
    int count = schedule_sizes(&net->settings, 0, 1, arena, &sizes, &cause);
    Shape *shapes = ARENA_NEW(arena, Shape, net->layer_count, &cause);
    for (int i = 0; i < count && !failed(&cause); i++)
        if (!network_shapes(net, sizes[i].w, sizes[i].h, shapes, &cause))
            schedule_fail_size(&net->settings, net->cfg, sizes[i], &cause);
    fail_with(err, &cause);
}

// By content, so that copies and other spellings of a path are found. An image that does not decode has no checksum.
static void print_shared_images(Inputs *in, const FileChecksum *train, const FileChecksum *valid, Error *err)
{
    auto less = [](FileChecksum a, FileChecksum b) { return a.bytes != b.bytes ? a.bytes < b.bytes : a.crc < b.crc; };
    int *order = ARENA_NEW(&in->arena, int, in->train.count, err);
    if (!order) return;
    int *end = order + in->train.count;
    for (int i = 0; i < in->train.count; i++) order[i] = i;
    std::stable_sort(order, end, [&](int a, int b) { return less(train[a], train[b]); });
    FaultTally shared = {};
    for (int i = 0; i < in->valid.count; i++) {
        const int *twin = std::partition_point(order, end, [&](int a) { return less(train[a], valid[i]); });
        if (valid[i].bytes == 0 || twin == end || less(valid[i], train[*twin])) continue;
        char place[2 * sizeof(ShownText) + 16];
        snprintf(place, sizeof place, "%s equals %s", text_show(in->valid.samples[i].path).text,
                 text_show(in->train.samples[*twin].path).text);
        tally_add(&shared, place, &in->arena, err);
    }
    printf("Images in both train and valid: %lld\n", (long long)shared.count);
    fflush(stdout);
    tally_report(&shared, text_show(in->valid.list).text, "images that are trained on too",
                 "they make mAP look better than it is", nullptr);
}

static void check_images(Inputs *in, bool skip_bad, Pool *pool, Error *err)
{
    FileChecksum *train = ARENA_NEW(&in->arena, FileChecksum, in->train.count, err),
                 *valid = ARENA_NEW(&in->arena, FileChecksum, in->valid.count, err);
    if (!train || !valid) return;
    inputs_decode(&in->net, &in->train, skip_bad, pool, train, err);
    inputs_decode(&in->net, &in->valid, skip_bad, pool, valid, err);
    if (in->train.count == 0) return;
    summary_print(in, err);
    if (in->valid.count > 0) print_shared_images(in, train, valid, err);
}

bool check_detector(const char *data, const char *cfg, bool skip_bad, Pool *pool, Error *err)
{
    Inputs in = {};
    InputOptions options = {data, cfg, VALID_IF_NAMED, skip_bad, false};
    inputs_read(&in, &options, pool, err);
    if (in.has_net) {
        check_sizes(&in.net, &in.arena, err);
        check_images(&in, skip_bad, pool, err);
    }
    if (!failed(err)) printf("\nNo faults: training can start.\n");
    inputs_free(&in);
    return !failed(err);
}
