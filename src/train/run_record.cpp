#include "train/run_record.h"

#include "base/file.h"
#include "train/fingerprint.h"

static const char *describe_set(const Dataset *set, Arena *arena, Error *err)
{
    long long boxes = 0;
    for (int i = 0; i < set->count; i++) boxes += set->samples[i].gt_count;
    return arena_printf(arena, err, "%d images, %lld labels, %08x", set->count, boxes, list_checksum(set));
}

const RunRecord *training_record(Training *t, Error *err)
{
    Arena *arena = &t->arena;
    const TrainOptions *o = &t->options;
    const Network *net = &t->in.model.net;
    const char *path = t->backup.reports.record;
    const PlanRecord *plan = &t->state.plan;
    int done = t->state.progress.iteration;
    RunRecord *record = ARENA_NEW(arena, RunRecord, 1, err), earlier = {};
    if (!record) return nullptr;
    Error unread = {}, unsaved = {};
    if (done > 0 && file_exists(path) && !record_read(&earlier, path, arena, &unread)) {
        const char *aside = file_backup_path(path, arena, err);
        bool kept = aside && rename(path, aside) == 0;
        warn("%s\n  a new record is begun%s%s", unread.message, kept ? ", and the old one is kept as " : "",
             kept ? aside : "");
    }
    record->sections = net->layers[0].source - 1;  // [net]
    record->section_count = 1 + record->sections->later_count;

    auto add = [=](const char *key, const char *value) { record_add(record, key, value, arena, err); };
    add("darknet", o->version);
    record_add_earlier(record, &earlier, arena, err);
    if (o->command) record_add_command(record, o->command, arena, err);
    add("from_iteration", arena_printf(arena, err, "%d", done));
    add("cfg", net->cfg);
    add("data", o->data);
    add("first_weights", earlier.sections ? record_fact(&earlier, "first_weights") : o->weights);
    add("seed", arena_printf(arena, err, "%llu", (unsigned long long)t->state.progress.seed));
    add("training_set", describe_set(&t->in.train, arena, err));
    if (o->map) add("validation_set", describe_set(&t->in.valid, arena, err));
    add("device", arena_printf(arena, err, "%.*s", (int)sizeof plan->device, plan->device));
    add("number_type", plan->type == TYPE_F16 ? "fp16" : plan->type == TYPE_BF16 ? "bf16" : "fp32");
    add("ranks", arena_printf(arena, err, "%d", ranks_count(o->ranks)));
    if (failed(err)) return nullptr;
    if (!record_save(record, path, &unsaved)) warn("%s\n  the run goes on without its record", unsaved.message);
    return record;
}
