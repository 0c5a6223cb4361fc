// Training a detector, from the checks before the first iteration to the final weights.
#pragma once

#include "data/datafile.h"
#include "net/network.h"
#include "plan/device.h"

struct TrainOptions {
    const char *data, *cfg;
    const char *weights;  // null starts from random weights
    bool clear;           // count iterations from 0 whatever the weights have seen
    bool seed_given;
    uint64_t seed;
    Precision precision;
    bool skip_bad;
    bool cache_limited;
    size_t cache_limit;  // bytes of decoded images to keep, on the GPU and the host together

    bool map;        // evaluate while training
    int map_epochs;  // between evaluations; 0 for 4, or longer if they would take over a tenth of the time
    float iou_thresh, thresh;

    bool benchmark_layers;  // print each layer's time instead of training
};

bool train_detector(const TrainOptions *options, Device *device, Error *err);
