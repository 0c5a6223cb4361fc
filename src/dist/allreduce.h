// Adding up a tensor over the ranks, as a step of a plan: through NCCL on GPUs, and through the communicator on CPUs.
#pragma once

#include "dist/ranks.h"
#include "plan/plan.h"

// All ranks. It comes before memory is planned, since NCCL takes its buffers now.
bool allreduce_connect(Ranks *ranks, Device *device, Error *err);

// All ranks, before they close their devices.
void allreduce_disconnect(Ranks *ranks);

// Appends a step that leaves every rank with the sum of their `t`, which is one row of values.
void plan_allreduce(Plan *plan, Ranks *ranks, Tensor t);
