// The processes that train one network together, each on a device of its own. Rank 0 alone prints and writes files.
//
// A process that trains alone has no Ranks, and every function here takes null for that. Those marked "all" must be
// called by every rank, in the same order.
#pragma once

#include "dist/job.h"

// How many ranks a launcher such as mpirun or srun says that it has started: 1 without one, 0 if it does not say.
int ranks_launched();

// All. A rank that keeps the others waiting for `timeout` seconds ends the job.
void ranks_open(Ranks *ranks, Communicator *comm, double timeout);
void ranks_close(Ranks *ranks);

// All. `every` gets each rank's bytes, in the order of the ranks.
void ranks_gather(Ranks *ranks, const void *own, size_t bytes, void *every);
void ranks_broadcast(Ranks *ranks, int from, void *data, size_t bytes);
int allreduce_min(Ranks *ranks, int own);
int allreduce_max(Ranks *ranks, int own);
int allreduce_sum(Ranks *ranks, int own);

// All. Returns whether no rank has an error. Otherwise rank 0 gets them, each once, and the others' are cleared.
bool ranks_gather_errors(Ranks *ranks, Error *err);

// Something that must be the same on every rank.
struct RankValue {
    const char *what;
    uint32_t checksum;
};

// All. A difference is an error on rank 0, and false on every rank.
bool ranks_check_equal(Ranks *ranks, const RankValue *terms, int count, Error *err);

// For an error after which the others would wait for ever: prints it and ends the job. Alone, it just returns.
void ranks_abort(Ranks *ranks, const Error *err);
