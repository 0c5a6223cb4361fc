// Validation images that are trained on too, as they are or as copies.
#pragma once

#include "train/inputs.h"

struct Leaks {
    int count;  // of validation images with a copy in training

    // The score is meant to be that of training images: each validation image is itself listed for training, or there
    // is only one photo. Whatever shows the score must say so.
    bool intended;
};

// A leak that is not intended is an error. Under `skip_bad` such images leave `valid` and `difficult` instead.
bool leaks_check(Inputs *in, bool skip_bad, Pool *pool, Leaks *leaks, Error *err);
