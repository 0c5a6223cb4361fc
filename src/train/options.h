// What a run is asked to do.
#pragma once

#include "dist/ranks.h"
#include "net/build_plan.h"

struct TrainOptions {
    bool classifier;  // the command's, which the cfg must suit
    const char *data, *cfg;
    const char *weights;  // null starts from random weights
    bool clear;           // count iterations from 0 whatever the weights have seen
    bool seed_given;
    uint64_t seed;  // unless it was given, that of a resumed state, or else a fresh one
    Precision precision;
    bool skip_bad;
    bool absolute_backup;  // for a caller that may change its working folder between steps
    bool cache_limited;
    size_t cache_limit;  // bytes of decoded images to keep, on the GPU and the host together

    bool map;        // evaluate while training: mAP, or a classifier's accuracy
    int map_epochs;  // between evaluations; 0 for 4, or longer if they would take over a tenth of the time
    float iou_thresh, thresh;

    // These end a run before max_batches; 0 for never.
    int patience;      // iterations after the best score
    float time_limit;  // seconds

    bool show_images;       // save the first images as the network gets them
    bool benchmark_layers;  // log each layer's time instead of training

    // Any thread, or a signal handler, may set it to other than 0. train_open then fails with ERROR_CANCELLED; later
    // the run finishes its iteration, saves and ends.
    const volatile int *cancel;  // may be null
    Ranks *ranks;

    // For the run's record; either may be null.
    const char *version;
    const char *const *command;  // its words, ending with null
};
