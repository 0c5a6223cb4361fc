// A thread in each rank that ends the job, naming the culprit, once another rank has died or stalled. The rank's own
// thread cannot: by then it is stuck in a call that will never return.
#pragma once

#include "dist/job.h"

bool watchdog_start(Ranks *ranks, Error *err);
void watchdog_stop(Ranks *ranks);

// From now on the watchdog asks NCCL for the errors of `device`. Give null before the device closes. `ranks` may be
// null.
void watchdog_set_device(Ranks *ranks, Device *device);

// Set around whatever blocks until other ranks have caught up. `ranks` may be null.
void watchdog_set_waiting(Ranks *ranks, bool waiting);
