// A checkpoint on disk: x.weights, and x.state beside it, which holds the checksum of those weights.
//
// Two files cannot be replaced in one step. Both are first written whole as x.weights.next and x.state.next, and then
// renamed, the weights first. So whenever the process dies, x.weights matches x.state or else x.state.next.
#pragma once

#include "net/network.h"
#include "train/state.h"

// After a failure the old pair is intact, and nothing of the new one is left.
bool checkpoint_files_save(const char *weights, const Network *net, const float *params, RunState state, Error *err);

// Completes or undoes a checkpoint_files_save that was cut off. No other may be running.
void checkpoint_files_recover(const char *weights);

// Reads the state that belongs to `weights`. `*path` is its file, or null if there is none, which is no error.
bool checkpoint_files_read_state(const char *weights, Arena *arena, RunState *state, const char **path, Error *err);
