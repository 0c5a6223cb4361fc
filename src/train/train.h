// Training a detector or a classifier, from the checks before the first iteration to the final weights.
#pragma once

#include <limits.h>

#include <atomic>

#include "data/datafile.h"
#include "dist/ranks.h"
#include "net/network.h"
#include "plan/device.h"

// How another thread, or a signal handler, ends a run early.
struct StopFlag {
    std::atomic<bool> heeded;  // set by the run when its first iteration begins; before that there is nothing to lose
    std::atomic<int> raised;   // to a signal's number: the run finishes its iteration, saves and returns
};

// The checkpoint from which an unfinished run can go on.
struct ResumePoint {
    int iteration;  // 0 if there is none
    char weights[PATH_MAX];
};

struct TrainOptions {
    bool classifier;  // the command's, which the cfg must suit
    const char *data, *cfg;
    const char *weights;  // null starts from random weights
    bool clear;           // count iterations from 0 whatever the weights have seen
    bool seed_given;
    uint64_t seed;  // unless it was given, that of a resumed state comes first
    Precision precision;
    bool skip_bad;
    bool cache_limited;
    size_t cache_limit;  // bytes of decoded images to keep, on the GPU and the host together

    bool map;        // evaluate while training: mAP, or a classifier's accuracy
    int map_epochs;  // between evaluations; 0 for 4, or longer if they would take over a tenth of the time
    float iou_thresh, thresh;

    // These end a run before max_batches; 0 for never.
    int patience;      // iterations after the best score
    float time_limit;  // seconds

    bool show_images;       // save the first images as the network gets them
    bool benchmark_layers;  // print each layer's time instead of training
    StopFlag *stop;
    Ranks *ranks;
};

// `resume` is set if training has begun and not reached its end, whether it was stopped, has ended early or has failed.
// Of several ranks, only the first reports an error in the inputs. Any other error ends the job without a return.
bool train_network(const TrainOptions *options, Device *device, ResumePoint *resume, Error *err);
