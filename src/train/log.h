// What is said about each iteration: Darknet's lines, or on a terminal one live line. Also the watch on losses and
// gradients that are not finite.
#pragma once

#include "report/report.h"
#include "train/state.h"
#include "train/trainer.h"

struct TrainLog {
    const Trainer *trainer;
    Report *report;
    double last_time, average_seconds;
    double load_seconds;  // spent waiting for images since the last line
    Size size;

    bool live;
    double deadline, next_showing;  // seconds_now
    double first_time;              // when this process had done its first iteration, which is slower than the rest
    int iterations;                 // by this process
    double score;                   // NaN while there is none
};

TrainLog log_start(const Trainer *trainer, Report *report, double deadline);

// Advances `progress` by an iteration. Fails once so many in a row were bad that the run must have diverged.
bool log_iteration(TrainLog *log, const Outcome *outcome, Progress *progress, Error *err);

void log_score(TrainLog *log, double score, const Progress *progress);

// Ends the live line, if there is one, so that other things can be printed.
void log_end(TrainLog *log, const Progress *progress);

// The run may be diverging, so its weights must not replace a checkpoint.
bool log_is_alarmed(const TrainLog *log, const Progress *progress);
