// What is printed about each step of training: Darknet's lines, or on a terminal one live line.
#pragma once

#include "train/results.h"

struct TrainLog {
    bool live;
    Size size;
    double average_seconds;
    double deadline, next_showing;  // seconds_now
    double first_time;              // when this process had done its first iteration, which is slower than the rest
    int iterations;                 // by this process
};

TrainLog train_log_start(float time_limit);
void train_log_step(TrainLog *log, const TrainStep *step);

// Ends the live line, if there is one, so that other things can be printed. `step` is the latest.
void train_log_end(TrainLog *log, const TrainStep *step);
