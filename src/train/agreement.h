// What several ranks settle before they train together.
#pragma once

#include "train/start.h"

// All ranks, with `err` holding any faults of their inputs. Returns whether none has one, and all have the same build,
// flags and files. Faults go to rank 0.
bool agreement_reach(const TrainOptions *options, const Inputs *inputs, const Start *start, Hardware hardware,
                     Error *err);
