// The .state file: what an exact resume needs beside the weights. Nothing here touches a file or a device.
//
// It is a StateHeader, the tuning text, the arrays, and a CRC-32 of all those. The structs below are written as they
// are, so a change to them needs a new version. docs/formats.md has the byte offsets.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "kernels/micro_batch.h"

constexpr char STATE_MAGIC[8] = {'D', 'N', 'S', 'T', 'A', 'T', 'E', '\n'};
constexpr uint32_t STATE_VERSION = 2;

// How far a run has come. Random numbers and the order of images are functions of `seed` and `seen`.
struct Progress {
    uint64_t seed;
    uint64_t seen;       // images
    double best_map;     // or a classifier's best top-1 accuracy; 0 before the first score
    int iteration;       // the last one done
    int scored_at;       // the iteration of the last score, or the one that the run started from
    float average_loss;  // negative before the first finite loss
    int bad_in_a_row;    // iterations with a loss or a gradient that was not finite
    GradScaler scaler;
};

// What the run was asked to do, so that a resume can say what has changed.
struct Fingerprint {
    int mini_batch, subdivisions;
    uint32_t schedule, augmentation, list;  // checksums
};

// The same for the sections' own keys: those of the heads, which hold the loss, and of the other layers.
struct KeyChecksums {
    uint32_t heads, layers;
};

// The choices that no file of the user's fixes, and on which results depend in their last bits.
struct PlanRecord {
    uint32_t hash;           // of the rest, and of the tuning
    int type;                // a Type
    int images, mini_batch;  // at once
    char device[60];
    int other_ranks;
};

// What the update remembers of each parameter. Only the momentum is always there. With `ema_final` the .weights file
// holds the average, and ARRAY_LIVE the parameters that the update moves.
enum StateArray { ARRAY_MOMENTUM, ARRAY_SQUARES, ARRAY_EMA, ARRAY_LIVE, ARRAY_COUNT };

constexpr Block ARRAY_BLOCKS[ARRAY_COUNT] = {BLOCK_MOMENTUM, BLOCK_SQUARES, BLOCK_EMA, BLOCK_PARAMS};

struct StateHeader {
    char magic[8];
    uint32_t version;
    uint32_t weights_checksum;  // of the whole .weights file
    uint64_t value_count;
    Progress progress;
    Fingerprint asked;
    PlanRecord plan;
    uint32_t tuning_bytes;  // with its NUL
    uint32_t arrays;        // a bit for each StateArray that is there
    int adam_since;
    KeyChecksums keys;  // version 1 ends before it
};
static_assert(sizeof(StateHeader) == 200, "the file has no padding");

struct RunState {
    Progress progress;
    Fingerprint asked;
    PlanRecord plan;
    uint32_t weights_checksum;
    const char *tuning;               // see Device
    int adam_since;                   // the iteration after which Adam's means were last zero
    size_t value_count;               // of the .weights file
    const void *arrays[ARRAY_COUNT];  // null, or a float for each value, in the file's order and perhaps unaligned
    KeyChecksums keys = {};           // not known in version 1
    uint32_t version = STATE_VERSION;
};

// Checks everything that can be checked without the network. `state` then points into `bytes`. `name` is for messages.
bool state_decode(const void *bytes, size_t size, const char *name, RunState *state, Error *err);

// The caller looks for errors in the stream.
void state_write(const RunState *state, FILE *stream);

size_t state_bytes(const RunState *state);
