// Darknet's .weights files.
#pragma once

#include "net/network.h"

enum WeightsNeed {
    WEIGHTS_ALL,           // inference
    WEIGHTS_SOME,          // training: a file may end between two layers
    WEIGHTS_WHOLE_LAYERS,  // a file may end anywhere; with other classes it counts up to the first head
};

// Reads `seen` and the parameters, allocating them if network_init_params has not. It refuses a file that looks
// unfinished; see weights_check.h.
bool weights_load(Network *net, const char *path, WeightsNeed need, Error *err);

// Writes the first `layers` layers of `params`, a block laid out as net->params. The file is replaced atomically.
bool weights_save(const Network *net, const float *params, uint64_t seen, int layers, const char *path, Error *err);
