// What several ranks settle before they train together.
#pragma once

#include "train/resume.h"

// All ranks, with `err` holding any errors of their inputs. Returns whether none has one, and all have the same build,
// flags and files. Errors go to rank 0.
bool rank_check(const TrainOptions *options, const Inputs *inputs, const Resume *resume, Hardware hardware, Error *err);
