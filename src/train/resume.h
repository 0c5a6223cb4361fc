// Where a run starts: from random weights, from a bare .weights file, or exactly where a checkpoint's state left off.
#pragma once

#include "train/inputs.h"
#include "train/options.h"
#include "train/state.h"
#include "train/trainer.h"

struct Resume {
    const char *path;  // of the state that is resumed, or null
    RunState stored;   // that state
    RunState state;    // this run's before its first iteration, complete once the trainer is open
    bool finished;     // it is this run's own last checkpoint, and nothing is left to do
};

// Gives the network its parameters. It needs no device, and works although the lists had errors.
bool resume_read(Resume *resume, const TrainOptions *options, Inputs *inputs, Error *err);

// What resume_read finds for a run without WEIGHTS, whatever `err` holds already.
bool resume_check(Inputs *inputs, Error *err);

// Says what is resumed and what has changed, and opens the trainer: with the stored plan, if there is one and it can.
bool resume_open_trainer(Resume *resume, const TrainOptions *options, Inputs *inputs, Device *device, size_t reserve,
                         Trainer *trainer, Error *err);
