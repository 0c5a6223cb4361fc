// A cfg, described: a flat array of layers with their shapes, and their parameters in host memory.
#pragma once

#include "layers/layer.h"
#include "net/settings.h"

// The type of activations. The default is the fastest that the hardware runs well.
enum Precision { PRECISION_DEFAULT, PRECISION_FP32, PRECISION_FP16, PRECISION_BF16 };

struct Network {
    Arena arena;
    const char *cfg;
    Settings settings;
    Layer *layers;
    int layer_count;

    int classes;       // of the last head; 0 without a head
    int classes_line;  // where the cfg says so
    NmsKind nms;

    ParamLayout layout;
    float *params;  // null until network_init_params
    uint64_t seen;  // images trained on
};

// Finds every fault of the cfg. For `training` it also refuses what other commands only warn of.
bool network_read(Network *net, const char *cfg, bool training, Error *err);

// Allocates the parameters and draws their initial values.
bool network_init_params(Network *net, uint64_t seed, Error *err);

// The table of layers, on stderr.
void network_print(const Network *net);

void network_free(Network *net);
