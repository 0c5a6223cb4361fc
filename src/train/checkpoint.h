// Checkpoints: <backup>/<cfg's stem>_<tag>.weights, written atomically and off the training thread.
#pragma once

#include <pthread.h>

#include "data/datafile.h"
#include "train/trainer.h"

// A set of these says under which names a snapshot is saved.
enum CheckpointTag { TAG_NUMBER = 1, TAG_LAST = 2, TAG_BEST = 4, TAG_FINAL = 8 };

struct Checkpoints {
    const Network *net;
    Device *device;
    const char *prefix;
    int number_every, last_every;  // iterations
    double least_seconds_between_last, last_time;

    float *params;  // the snapshot, in staging memory
    int iteration;  // after which it was taken

    pthread_t writer;
    bool writing;
    int tags;     // being written
    Error fault;  // the writer's
};

// Creates the backup folder and proves that it can be written to.
bool checkpoints_open(Checkpoints *c, const Network *net, const DataFile *data, Device *device, Arena *arena,
                      Error *err);
void checkpoints_close(Checkpoints *c);

// The tags, but for TAG_BEST, that are due after an iteration.
int checkpoints_due(const Checkpoints *c, int iteration);

// Copies the parameters from the trainer, which has no pass in flight.
bool checkpoints_snapshot(Checkpoints *c, Trainer *trainer, int iteration, Error *err);

// Starts to write the snapshot. If that fails, training goes on with a warning.
void checkpoints_save(Checkpoints *c, int tags);

// Waits for the last save, and fails if that did.
bool checkpoints_finish(Checkpoints *c, Error *err);
