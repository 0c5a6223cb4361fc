// What the ranks tell each other in a micro-batch. Each leaves it with the same gradients and all ranks' losses, so
// that their updates, and their weights, stay the same bit for bit.
#pragma once

#include "net/build_plan.h"

// A sum this large keeps the network busy; a smaller one mostly waits for it to start.
constexpr size_t BUCKET_BYTES = 4 * MIB;

// Adds the sums to a plan that holds the forward and the backward pass. The weights' gradients go in buckets, each as
// soon as it is complete.
void emit_gradient_allreduce(const Network *net, const MicroBatchSpec *spec, Plan *plan);
