// `-map`: scoring the network on the validation images while it trains.
#pragma once

#include "detect/evaluate.h"
#include "train/train.h"

struct Validation {
    const Network *net;
    const char *const *names;
    Dataset dataset, difficult;
    MapOptions options;
    Detector *detector;
    Store *store;
    int every, next;    // iterations
    bool paced;         // also kept to a share of the time
    double not_before;  // seconds_now
    double best;
};

// Reads and checks the lists, before any device memory is taken.
bool validation_read(Validation *v, const DataFile *data, const DatasetRules *rules, Pool *pool, Arena *arena,
                     Error *err);

// The device memory that validation_open needs beside the trainer's arena and the images.
size_t validation_reserve(const Network *net);

// `rooms` has the two rooms for the images; `epoch` is the number of training images.
bool validation_open(Validation *v, const Network *net, const TrainOptions *options, const Engine *trainer,
                     StoreOptions rooms, int epoch, Error *err);
void validation_close(Validation *v);

bool validation_due(const Validation *v, int iteration);

// Scores `params` and prints the result. `*best` says that no earlier score of this run was higher.
bool validation_run(Validation *v, const float *params, int iteration, bool *best, Error *err);
