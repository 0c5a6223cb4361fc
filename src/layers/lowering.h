// Lowering turns layers into the steps of a plan. It moves as little memory as it can:
//
// A layer's output is a list of pieces, each some channels of a tensor. A route only rearranges such lists. When a
// layer needs its input in one piece, the steps that made the pieces are told to write there as well, and plan_end
// drops the copies that nobody reads.
//
// A layer's gradient is a list of terms, each for some of its channels, which its backward kernel adds up as it reads
// them. So no kernel accumulates into memory. As in Darknet, a "gradient" points downhill and is summed over images.
#pragma once

#include "kernels/pass.h"
#include "layers/layer.h"
#include "plan/plan.h"

struct Piece {
    Tensor tensor;
    int first;         // its first channel in the layer's output
    int writer;        // the step whose results include it, or -1
    int writer_first;  // its first channel in that step's result
};

// One layer, in one plan.
struct Flow {
    Shape shape;
    bool frozen;  // it runs as in inference
    bool learns;  // its gradient is needed, for its own parameters or earlier ones
    Piece *pieces;
    int piece_count;
    Tensor whole;  // the pieces in one tensor, once somebody has asked for that
    Slice *terms;
    int term_count;
    void *saved;  // by the layer's forward entry for its backward entry
};

// One layer's gradient of a parameter array that several use.
struct GradientShare {
    int param;
    Tensor tensor;
};

struct Lowering {
    Plan *plan;
    const ParamLayout *layout;
    Flow *flows;  // by layer number; flows[NETWORK_INPUT] is valid too
    Type type;    // of activations
    bool training;
    int images;      // at once
    int mini_batch;  // consecutive images that share statistics
    int mini_batches_per_update;
    int iterations;  // of the whole run
    float label_smoothing;
    Shape input;

    Tensor pass, guard;
    Tensor first_truth, truths;  // image i has truths [first_truth[i], first_truth[i + 1])
    Tensor tallies;              // the next head's: [image][TALLY_PARTS]
    Tensor candidates;           // in inference: a CandidateList
    int slots;                   // per image, of the heads so far
    Tensor scores;               // in inference, of a classifier: fp32, 1 x 1 x classes per image, kept

    GradientShare *shares;
    int share_count;
};

inline Flow *flow_of(const Layer *l, Lowering *lw)
{
    return &lw->flows[l->index];
}

inline Flow *input_flow(const Layer *l, Lowering *lw, int input)
{
    return &lw->flows[l->inputs[input]];
}

// A new tensor of activations.
Tensor lower_tensor(Lowering *lw, Shape shape);

// Memory for what the forward entry tells the backward entry; null after a fault.
#define LOWER_SAVED(Type, layer, lw)                                                                                   \
    ((Type *)(flow_of(layer, lw)->saved = ARENA_NEW(&(lw)->plan->memory, Type, 1, (lw)->plan->err)))

// A parameter array as kernels read it, and where this pass's gradient of it goes.
Tensor lower_param(Lowering *lw, int param);
Tensor lower_param_gradient(Lowering *lw, int param);

// Appends the steps that add up the layers' gradients of shared arrays, and take the mean of their statistics.
void lower_shares(Lowering *lw);

// Appends a step that reads `in` and yields a new tensor of activations, and returns that.
Tensor lower_formula(Lowering *lw, const Kernel *kernel, const void *args, size_t args_bytes, Tensor in, Shape shape);

// The same with two inputs, of which the second may be none, and any result.
Tensor lower_into(Lowering *lw, const Kernel *kernel, const void *args, size_t args_bytes, Tensor first, Tensor second,
                  Tensor result);

// The step added last.
Step *lower_last_step(Lowering *lw);

// Appends the steps that add up `terms`, aligned or not, and returns the sum.
Tensor lower_sum(Lowering *lw, const Slice *terms, int count, Shape shape, Type type);

// --- forward

// A flow for a result on the way to that of `outer`, which has none yet; null after a fault.
Flow *flow_inner(Lowering *lw, const Flow *outer, Shape shape);

// The layer's output is this buffer, which is no one step's result.
void flow_set_whole(Lowering *lw, Flow *flow, Tensor whole);

// The layer's output is the result of the step added last.
void flow_yield(Lowering *lw, Flow *flow);

// Appends channels [first, first + count) of `from` to `to`.
void flow_append(Lowering *lw, Flow *to, const Flow *from, int first, int count);

// The output as a buffer of its own: in the activations' type, and in fp32.
Tensor flow_whole(Lowering *lw, Flow *flow);
Tensor flow_wide(Lowering *lw, Flow *flow);

// Has the writers of the output also write its 2x2 maxima into `pooled`, if they all can.
bool flow_pool(Lowering *lw, const Flow *flow, Tensor pooled);

// --- backward

// Adds to the flow's gradient, if it needs one: from its first channel on, or any slice.
void flow_add_gradient(Lowering *lw, Flow *flow, Tensor gradient);
void flow_add_term(Lowering *lw, Flow *flow, Slice term);

// Channels [first, first + count) of the gradient of `from` are a gradient of `to`, from its channel `to_first` on.
void flow_pass_back(Lowering *lw, Flow *to, int to_first, const Flow *from, int first, int count);

// The gradient as a few terms that start on whole vectors, and as one such tensor, perhaps of a wider buffer.
Slices flow_terms(Lowering *lw, Flow *flow);
Tensor flow_gradient(Lowering *lw, Flow *flow);
