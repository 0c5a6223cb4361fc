// The memory plan of training: how many images run at once. Nothing here touches a device.
#pragma once

#include "net/engine.h"
#include "net/lower.h"

struct Fit {
    PassSpec spec;
    EngineSizes sizes;
    bool oversized;  // a tensor is too large to index, whatever the memory
};

// The plan of one training pass, with the update.
bool plan_training(const Network *net, const PassSpec *spec, Hardware hardware, Plan *plan, Error *err);

// The memory that passes of this spec need: without the arena, and with it.
EngineSizes fit_blocks(const Network *net, const PassSpec *spec);
bool fit_measure(const Network *net, const PassSpec *spec, Hardware hardware, Fit *fit, Error *err);

// Chooses `images` and `mini_batch` for the rest of `spec`: as many whole mini-batches as fit into `room`, up to
// `most_images`, which changes no mathematics. If not even one fits, or the ranks cannot share them evenly, it splits
// them. If that does not help either, the result is that for one image, and does not pass fit_within.
bool fit_choose(const Network *net, PassSpec spec, Hardware hardware, size_t room, int most_images, Fit *fit,
                Error *err);

inline bool fit_within(const Fit *fit, size_t room)
{
    return !fit->oversized && engine_bytes(&fit->sizes) <= room;
}
