// Images that are listed more than once, and those that take another's labels.
#pragma once

#include "data/samples.h"

// The first stay in the list unless it is scored: repeating a line is Darknet's way to give an image more weight.
// Images that share a label file are an error, and under `skip_bad` leave the list.
bool repeats_check(Dataset *dataset, const DatasetRules *rules, bool scored, Error *err);
