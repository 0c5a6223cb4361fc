// `detector check`: the checks of training without the training, and a summary of the data.
#pragma once

#include "train/autobatch.h"

struct CheckOptions {
    const char *data, *cfg;
    bool skip_bad;

    // Where and how training would run. Without a device its memory is not checked.
    Device *device = nullptr;
    Precision precision = PRECISION_DEFAULT;
    bool map = false;
};

// The summary goes through log_result. After errors it covers the images that had none.
bool check_detector(const CheckOptions *options, Pool *pool, Error *err);

// Plans the memory by the same steps as training, so that the two cannot disagree, but takes none.
bool check_memory(const Network *net, Device *device, Precision precision, bool map, Autobatch *autobatch, Error *err);
