#pragma once

#include "heads/anchor_free/branches.h"
#include "layers/plan_builder.h"

// Appends the steps of the assigner and the losses for each set of branches. `gradients` gets one for each input.
void emit_anchor_free_loss(const Layer *l, const AnchorFree *head, PlanBuilder *builder, Tensor *gradients);
