// `-benchmark_layers`: where a plan's time goes.
#pragma once

#include "net/network.h"
#include "plan/plan.h"

// Times the steps of a plan that has been fed and run before, and prints each layer's time beside its floor.
bool profile_print(const Network *net, Device *device, const Plan *plan, Error *err);
