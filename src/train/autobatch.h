// The memory plan of training: how many images run at once. Nothing here touches a device.
#pragma once

#include "net/build_plan.h"
#include "net/executor.h"

struct Autobatch {
    MicroBatchSpec spec;
    ExecutorSizes sizes;
    bool oversized;  // a tensor is too large to index, whatever the memory
};

// The plan of one training micro-batch, with the update.
bool plan_training(const Network *net, const MicroBatchSpec *spec, Hardware hardware, Plan *plan, Error *err);

// The memory that micro-batches of this spec need: without the arena, and with it.
ExecutorSizes autobatch_blocks(const Network *net, const MicroBatchSpec *spec);
bool autobatch_measure(const Network *net, const MicroBatchSpec *spec, Hardware hardware, Autobatch *autobatch,
                       Error *err);

// Chooses `images` and `mini_batch` for the rest of `spec`: as many whole mini-batches as fit into `budget`, up to
// `max_images`, which changes no mathematics. If not even one fits, or the ranks cannot share them evenly, it splits
// them. If that does not help either, the result is that for one image, and does not pass autobatch_fits.
bool autobatch_choose(const Network *net, MicroBatchSpec spec, Hardware hardware, size_t budget, int max_images,
                      Autobatch *autobatch, Error *err);

inline bool autobatch_fits(const Autobatch *autobatch, size_t budget)
{
    return !autobatch->oversized && executor_bytes(&autobatch->sizes) <= budget;
}
