// The state of a run, which its set-up, its loop and its dealings with other ranks share.
#pragma once

#include "data/loader.h"
#include "train/checkpoint.h"
#include "train/data_leaks.h"
#include "train/resume.h"
#include "train/validation.h"

// What is due after the last iteration that has been submitted. The device must run dry first.
struct Pause {
    int tags;          // checkpoints
    bool score;        // after them
    bool saves_score;  // the score has been taken, and must be saved
};

struct Training {
    Arena arena;
    TrainOptions options;
    Device *device;
    bool is_main;  // only that rank has a backup folder and a report
    Inputs in;
    Leaks leaks;
    Resume start;
    Backup backup;
    Trainer trainer;
    Loader *loader;
    Validation validation;
    Checkpoints checkpoints;
    Report *report;

    RunState state;  // after the last iteration that has been collected
    Pause pause;
    TrainStep step;
    TrainResult result;
    double deadline, last_time;  // seconds_now
    double load_seconds;
    int shown_samples;

    bool begun;
    bool broken;           // an error has left nothing that could be saved
    bool failed_together;  // all ranks know of the error that ends the run, so none is left waiting
    Error error, load_error;
};

// In setup.cpp. `t` has its options and its device, and has `begun` afterwards unless it is only timed or is over.
bool training_set_up(Training *t, Error *err);
