// Training a detector or a classifier. The caller owns the loop:
//
//     Training *training = train_open(&options, device, &err);
//     for (TrainStep step; training && train_step(training, &step);) show(&step);
//     bool ok = training && train_close(training, &result, &err);
//
// Of several ranks, all call these, and only rank 0 gets an error that all know of. Any other error ends the job
// without a return.
#pragma once

#include "train/options.h"
#include "train/results.h"

struct Training;

// Reads and checks the files, plans, and decodes the images. Only then does it touch the files of earlier runs.
// The device and what the options point to must outlive the training.
Training *train_open(const TrainOptions *options, Device *device, Error *err);

// Gives the next iteration or score. A GPU works on meanwhile, a few micro-batches ahead.
// False once the run is over or has failed, which train_close tells apart.
bool train_step(Training *training, TrainStep *step);

// A process that trains alone may call it after any step: that saves the run as if it had been cancelled.
bool train_close(Training *training, TrainResult *result, Error *err);
