// Darknet's lines about each iteration, and the watch on updates that had to be skipped.
#pragma once

#include "train/trainer.h"

struct TrainLog {
    const Network *net;
    float average_loss;  // negative before the first finite loss
    double last_time, average_seconds;
    double load_seconds;  // spent waiting for images since the last line
    Size size;
    int skipped_in_a_row;
};

TrainLog log_start(const Network *net);

// Fails once so many updates in a row were skipped that the run must have diverged.
bool log_iteration(TrainLog *log, const Trainer *trainer, const Outcome *outcome, Error *err);
