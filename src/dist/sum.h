// Adding up a tensor over the ranks, as a step of a plan: through NCCL on GPUs, and through the link on CPUs.
#pragma once

#include "dist/ranks.h"
#include "plan/plan.h"

// All ranks. It comes before memory is planned, since NCCL takes its buffers now.
bool sum_connect(Ranks *ranks, Device *device, Error *err);

// All ranks, before they close their devices.
void sum_disconnect(Ranks *ranks);

// Appends a step that leaves every rank with the sum of their `t`, which is one row of a block.
void plan_rank_sum(Plan *plan, Ranks *ranks, Tensor t);
