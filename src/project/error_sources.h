// A failed `init` removes its files, so its errors and warnings must name the user's.
#pragma once

#include "project/collection.h"

struct InitSources {
    const Collection *collection;
    const char *dataset, *cfg, *weights, *out;
};

// In a message of an Error's size, replaces each file in the folder `out` by what it was made from. They must still
// exist. `context` is an InitSources.
void cite_sources(char *message, const void *context);
