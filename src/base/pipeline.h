// Stages that work side by side on a stream of items: each item goes through them in turn, and none overtakes another.
#pragma once

#include "base/error.h"

constexpr int PIPELINE_MAX_STAGES = 4;

// Works on the item in `slot`. False ends the stream there: the items that have passed this stage are still finished,
// and the others dropped. That is a failure only if there is an error.
typedef bool (*Stage)(void *context, int slot, Error *err);

// The last stage runs on the calling thread, and each other one on its own. At most `slots` items are under way.
bool pipeline_run(const Stage *stages, int count, int slots, void *context, Error *err);
