// The user's files for training, read and checked: what `train` and `check` have in common.
#pragma once

#include "dist/ranks.h"
#include "model/model.h"

// Start from `Inputs inputs = {};`. After an error the data sets hold the images that had none.
struct Inputs {
    Arena arena;
    Model model;
    Dataset train, valid, difficult;
    bool lists_invalid;
};

enum ValidUse {
    VALID_UNUSED,
    VALID_IF_NAMED,
    VALID_NEEDED,
};

struct InputOptions {
    const char *data, *cfg;
    ValidUse valid;
    bool skip_bad, classifier;
    bool saves = true;  // the backup folder must be writable
};

// Whatever can be checked is, so that all errors are reported in one go. Only pixels are left to the next function, or
// to the image cache that decodes them.
bool inputs_read(Inputs *inputs, const InputOptions *options, Pool *pool, Error *err);

// Decodes every image, with a progress bar on a terminal.
bool inputs_decode(const Network *net, const Dataset *dataset, bool skip_bad, Pool *pool, Error *err);

// All ranks, each decoding a share. The images that do not decode leave the data set of every rank, with one warning.
// It fails, and leaves the set as it is, if none would be left.
bool inputs_drop_damaged(const Network *net, Dataset *dataset, Ranks *ranks, Pool *pool, Error *err);

void inputs_free(Inputs *inputs);
