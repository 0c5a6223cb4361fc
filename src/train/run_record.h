// What a run writes down about itself.
#pragma once

#include "train/training.h"

// The record lies in the run's arena. A record that cannot be read or saved costs a warning.
const RunRecord *training_record(Training *t, Error *err);
