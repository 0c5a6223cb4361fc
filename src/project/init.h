// From a data set in any known layout to a folder that is ready for training.
#pragma once

#include "base/thread_pool.h"

struct InitOptions {
    const char *dataset, *out;
    const char *cfg;
    const char *weights;     // may be null
    const char *coco_names;  // the file of names for weights that were published for COCO
    int w, h;                // of the input; 0 to choose them
    uint64_t seed;
    bool skip_bad;
};

// `out` must be new or empty, and is so again after a failure; see out_folder.h.
bool init_detector(const InitOptions *options, Pool *pool, Error *err);
