// `detector check`: the checks of training without the training, and a summary of the data.
#pragma once

#include "base/threads.h"

// The summary goes to stdout. After faults it covers the images that had none.
bool check_detector(const char *data, const char *cfg, bool skip_bad, Pool *pool, Error *err);
