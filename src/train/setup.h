// All that comes before the first iteration.
#pragma once

#include "train/training.h"

// `t` has its options and its device. It has `begun` afterwards, unless it is only timed or had finished already.
bool training_set_up(Training *t, Error *err);
