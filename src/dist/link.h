// How the hosts of a job's ranks reach each other. Gradients on GPUs do not come this way: see sum.h.
#pragma once

#include "base/error.h"

// What a rank says of itself when it is asked.
enum Pulse : uint8_t { PULSE_SILENT, PULSE_BUSY, PULSE_WAITING };

struct Link {
    int rank, count;

    // Every rank makes these calls in the same order. They do not fail: a rank that is lost is the watch's business.
    void (*gather)(Link *, const void *own, size_t bytes, void *all);
    void (*broadcast)(Link *, int from, void *data, size_t bytes);
    void (*sum)(Link *, float *values, size_t count);  // null where there are only GPUs
    void (*close)(Link *);

    // These two are the watch's thread's. `listen` answers other ranks with `own`, and enters their answers to `ask`
    // into `pulses`. It returns false if the job is over, with the reason unless another rank has given that.
    void (*ask)(Link *);
    bool (*listen)(Link *, Pulse own, Pulse *pulses, Error *);

    void (*abort)(Link *);  // ends every rank, this one too
};

constexpr int MAX_FORKED_RANKS = 64;

// Returns in `count` processes; the caller's is rank 0. No thread may be running, and CUDA must not have started.
Link *link_fork(int count, Error *err);

// Joins the other processes that a launcher has started.
Link *link_mpi(Error *err);
