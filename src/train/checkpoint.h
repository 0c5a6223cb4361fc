// When checkpoints are saved, and the thread that writes them while training goes on.
#pragma once

#include <pthread.h>

#include "report/report.h"
#include "train/backup_folder.h"
#include "train/results.h"
#include "train/state.h"

// A set of these says under which names a snapshot is saved. They are written in this order, so that a run resumed from
// `last` has all the others. TAG_EMA is the running average, which goes with `last` and has no state.
enum CheckpointTag { TAG_FINAL = 1, TAG_BEST = 2, TAG_NUMBER = 4, TAG_EMA = 8, TAG_LAST = 16 };

// The saves of one snapshot each have a thread, which begins by joining that of the save before.
struct CheckpointSave {
    struct Checkpoints *checkpoints;
    RunState state;
    int tags;
    pthread_t writer;
};

// The best weights of an earlier snapshot, which could not be written then.
struct KeptBest {
    Arena arena;
    const float *params;  // null if there are none
    RunState state;
};

struct Checkpoints {
    const Network *net;
    const Backup *backup;
    Device *device;
    Report *report;                // set before the first save
    int number_every, last_every;  // iterations
    double min_seconds_between_last, last_time;
    std::atomic<bool> failing;  // the last save failed, so the next need not wait for its time

    CheckpointSave saves[2];  // one before a score, and one after
    int save_count;

    // The writers have all below while `save_count` is not 0.
    int unsaved;                          // the tags that the snapshot has yet to get
    float *params, *blocks[ARRAY_COUNT];  // the snapshot, in staging memory; null for an array that is not saved
    float *packed[ARRAY_COUNT];           // those in the order of the file
    RunState state;
    KeptBest best;
    ResumePoint *newest;
    std::atomic<int> newest_iteration;  // which any thread may read
};

// Each save of `last` updates `newest`. Without `backup`, as on all ranks but the first, nothing is due or
// saved, and a snapshot holds only `params`, for scoring.
bool checkpoints_open(Checkpoints *c, const Network *net, const DataFile *data, const Backup *backup, Device *device,
                      ResumePoint *newest, Arena *arena, Error *err);
void checkpoints_wait(Checkpoints *c);  // until all saves are over
void checkpoints_close(Checkpoints *c);

// Warns if the checkpoints from `state` on will not fit on the disk.
void checkpoints_expect(const Checkpoints *c, const RunState *state, bool best);

// The tags, but for TAG_BEST, that are due after an iteration.
int checkpoints_due(const Checkpoints *c, int iteration);

// Copies the parameters and their arrays from the trainer, which has no micro-batch in flight. With `ema_final`,
// `params` gets the average.
bool checkpoints_snapshot(Checkpoints *c, Trainer *trainer, Error *err);

// Has the snapshot written with this state, after any earlier save of it. If that fails, training goes on with a
// warning, and the next snapshot first tries once more. TAG_BEST is tried with every save until it succeeds.
void checkpoints_save(Checkpoints *c, const RunState *state, int tags);

// The same when training is over: it waits, and a failure is an error.
bool checkpoints_save_now(Checkpoints *c, const RunState *state, int tags, Error *err);
