// From a network to the steps of one pass over some images.
#pragma once

#include "dist/ranks.h"
#include "image/input_transform.h"
#include "layers/plan_builder.h"
#include "net/network.h"

struct MicroBatchSpec {
    Type type;
    bool training;
    int images;      // at once
    int mini_batch;  // in training; it divides `images` and the batch
    int w, h;
    bool planar;              // the input is given as NCHW floats, not as Images
    Ranks *ranks = nullptr;   // that share the batch, each with `images` at once
    bool one_branch = false;  // see Plan
};

// Byte offsets in BLOCK_FEED, which starts with the MicroBatch. The ground truths come last, so that only those in use
// are copied.
struct FeedLayout {
    size_t input, first_gt, gt_boxes, bytes;
};

FeedLayout feed_layout(const Network *net, const MicroBatchSpec *spec);

inline PreprocessNeeds preprocess_needs(const Augmentation *a)
{
    return {a->cropping.angle > 0 || a->rotate > 0, a->blur > 0, a->noise > 0};
}

// BLOCK_REPORT, which only training uses, holds a GradScaler and then loss sums by rank, head, image and part.
inline size_t loss_sum_floats(const Network *net, const MicroBatchSpec *spec)
{
    return (size_t)ranks_count(spec->ranks) * net->head_count * spec->images * LOSS_PARTS * sizeof(LossSums) /
           sizeof(float);
}

inline size_t report_bytes(const Network *net, const MicroBatchSpec *spec)
{
    return sizeof(GradScaler) + loss_sum_floats(net, spec) * sizeof(float);
}

// The type of activations for a choice of precision. It fails for one that the hardware lacks.
bool precision_type(Precision precision, Hardware hardware, bool training, Type *type, Error *err);

// The last layer with stopbackward=1, or -1. Layers before it are frozen.
int last_stop(const Network *net);

// Begins `plan` and appends the steps from the input to the heads, and in training those back to the parameters'
// gradients. The caller may add its own through `builder`, and then ends the plan.
bool network_build_plan(const Network *net, const MicroBatchSpec *spec, Hardware hardware, Plan *plan,
                        PlanBuilder *builder, Error *err);
