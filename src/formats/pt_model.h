// An Ultralytics checkpoint (.pt) as a network of ours.
#pragma once

#include "net/network.h"

// All of it lies in the network's arena.
struct PtModel {
    const char *cfg_text;  // from which the network was read
    const char **names;    // of the classes
};

// Gives what network_read and weights_load would, with `path` as the cfg's name; the licence is among the settings. The
// network needs network_free even after a failure.
bool pt_model_read(const char *path, Network *net, PtModel *model, Error *err);
