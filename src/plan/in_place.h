#pragma once

#include "plan/plan.h"

// Lets each step that can work in place write over its input, if it is the last to need that. The backward pass then
// hardly adds to the memory of the forward pass.
bool plan_in_place(Plan *plan);
