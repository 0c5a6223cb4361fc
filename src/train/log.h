// Darknet's lines about each iteration, and the watch on losses and gradients that are not finite.
#pragma once

#include "train/state.h"
#include "train/trainer.h"

struct TrainLog {
    const Trainer *trainer;
    double last_time, average_seconds;
    double load_seconds;  // spent waiting for images since the last line
    Size size;
};

TrainLog log_start(const Trainer *trainer);

// Advances `progress` by an iteration. Fails once so many in a row were bad that the run must have diverged.
bool log_iteration(TrainLog *log, const Outcome *outcome, Progress *progress, Error *err);

// The run may be diverging, so its weights must not replace a checkpoint.
bool log_is_alarmed(const TrainLog *log, const Progress *progress);
