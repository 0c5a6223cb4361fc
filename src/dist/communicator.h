// How the hosts of a job's ranks reach each other. Gradients on GPUs do not come this way: see allreduce.h.
#pragma once

#include "base/error.h"

// What a rank says of itself when it is asked.
enum Heartbeat : uint8_t { HEARTBEAT_SILENT, HEARTBEAT_BUSY, HEARTBEAT_WAITING };

struct Communicator {
    int rank, count;

    // Every rank makes these calls in the same order. They do not fail: a rank that is lost is the watchdog's business.
    void (*gather)(Communicator *, const void *own, size_t bytes, void *all);
    void (*broadcast)(Communicator *, int from, void *data, size_t bytes);
    void (*sum)(Communicator *, float *values, size_t count);  // null where there are only GPUs
    void (*close)(Communicator *);

    // These two are the watchdog's thread's. `listen` answers other ranks with `own`, and enters their answers to `ask`
    // into `heartbeats`. It returns false if the job is over, with the reason unless another rank has given that.
    void (*ask)(Communicator *);
    bool (*listen)(Communicator *, Heartbeat own, Heartbeat *heartbeats, Error *);

    void (*abort)(Communicator *);  // ends every rank, this one too
};

constexpr int MAX_FORKED_RANKS = 64;

// Returns in `count` processes; the caller's is rank 0. No thread may be running, and CUDA must not have started.
Communicator *communicator_fork(int count, Error *err);

// Joins the other processes that a launcher has started.
Communicator *communicator_mpi(Error *err);
