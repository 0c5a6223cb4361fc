// Runs micro-batches on a device. The host stays a few micro-batches ahead and reads their losses late, so a GPU never
// waits for it.
#pragma once

#include "train/autobatch.h"
#include "train/schedule.h"

constexpr int MICRO_BATCHES_IN_FLIGHT = 4;

struct TrainerOptions {
    Precision precision;
    uint64_t seed;
    const Size *sizes;  // that micro-batches will have, the largest first
    int size_count;
    int max_images;      // at once; 0 leaves it to the hardware
    size_t reserve;      // device memory to leave for others
    bool planar;         // see MicroBatchSpec
    int adam_since = 0;  // the iteration after which Adam's means were last zero
    Ranks *ranks = nullptr;
};

// Host memory to fill before a micro-batch is submitted.
struct Feed {
    void *input;  // an InputTransform per image, or planes
    int *first_gt;
    GroundTruth *gt_boxes;
};

struct HeadOutcome {
    int layer;
    double loss, iou_sum, assigned;
    double terms[MAX_LOSS_TERMS];  // of the loss, which Head::terms names
};

// What the micro-batches of one iteration found.
struct Outcome {
    int iteration;
    float rate;
    float loss;  // the mean over heads, per image
    GradScaler scaler;
    HeadOutcome *heads;
};

struct MicroBatchSlot {
    char *feed, *report;  // staging memory
    Fence done;
};

struct Trainer {
    Arena arena;
    const Network *net;
    Device *device;
    TrainerOptions options;
    MicroBatchSpec spec;  // at the largest size
    Executor executor;
    Plan *plans;  // one per size
    FeedLayout layout;
    MicroBatchSlot slots[MICRO_BATCHES_IN_FLIGHT];
    int64_t submitted, collected;  // micro-batches
    Outcome outcome;
};

// How many images trainer_open would run at once. It warns if that splits a mini-batch, and fails if not one fits.
bool trainer_autobatch(const Network *net, Device *device, const TrainerOptions *options, Autobatch *autobatch,
                       Error *err);

// Plans, takes all device memory and loads the network's parameters. Call trainer_close whatever the result.
bool trainer_open(Trainer *t, const Network *net, Device *device, const TrainerOptions *options, Error *err);
void trainer_close(Trainer *t);

inline int trainer_micro_batches(const Trainer *t)
{
    return settings_batch(&t->net->settings) / (t->spec.images * ranks_count(t->spec.ranks));
}

inline int trainer_in_flight(const Trainer *t)
{
    return (int)(t->submitted - t->collected);
}

// The next micro-batch's. Fewer than MICRO_BATCHES_IN_FLIGHT must be in flight.
Feed trainer_feed(Trainer *t);

// Queues the next micro-batch of `iteration`, before which the network had seen `seen` images.
bool trainer_submit(Trainer *t, int iteration, uint64_t seen, Size size, Error *err);

// Waits for the oldest micro-batch in flight. If that ends an iteration, `*outcome` is set; otherwise it is null.
bool trainer_collect(Trainer *t, const Outcome **outcome, Error *err);
