// Carries a model's trained weights over to the network that `init` makes of it.
#pragma once

#include "model/model.h"

struct Transfer {
    const Network *model;  // with its weights, if there are any
    const char **names;    // of its classes, if the weights hold its heads
    int layers;            // how many are carried over

    // For each new class the model's, or -1. Null if the heads start anew.
    const int *classes;
};

// Loads the weights into the model. `weights` may be null.
bool transfer_begin(Transfer *t, Model *model, const char *weights, uint64_t seed, Error *err);

// Matches the classes by name, or by number if either side has no names and both have as many. The heads are kept if
// any class is.
bool transfer_match(Transfer *t, const char *const *names, int count, Arena *arena, Error *err);

// The first layer whose weights will be random.
int transfer_first_random(const Transfer *t);

// Whether all layers before the last head, with its branches if it is a block, have weights.
bool transfer_is_fine_tuning(const Transfer *t);

// Writes the weights for `cfg`. They have seen no images, so that Darknet can start from them too.
bool transfer_write(const Transfer *t, const char *cfg, uint64_t seed, const char *path, Error *err);
