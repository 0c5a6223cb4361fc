// What a rank knows of its job. A process that trains alone has null for that.
#pragma once

#include <pthread.h>

#include <atomic>

#include "base/arena.h"
#include "dist/communicator.h"

struct HostName {
    char text[64];
};

struct Ranks {
    Communicator *comm;
    Arena arena;
    HostName *hosts;    // by rank
    int *numbers;       // by rank: room for a gather
    int local, locals;  // this rank's number among those of its machine, and how many those are
    char prefix[96];    // names this rank in its messages

    // See watchdog.h.
    double timeout;
    pthread_t watchdog_thread;
    Heartbeat *heartbeats;
    std::atomic<bool> watching, waiting;
    std::atomic<double> since;  // when `waiting` was last set or cleared
    pthread_mutex_t device_lock;
    struct Device *device;  // whose sums go through NCCL, or null
};

inline int ranks_index(const Ranks *ranks)
{
    return ranks ? ranks->comm->rank : 0;
}

inline int ranks_count(const Ranks *ranks)
{
    return ranks ? ranks->comm->count : 1;
}

inline bool ranks_is_main(const Ranks *ranks)
{
    return ranks_index(ranks) == 0;
}
