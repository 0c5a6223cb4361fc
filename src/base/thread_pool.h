// A pool of worker threads for loops.
#pragma once

#include "base/error.h"

struct Pool;

// `worker` is below pool_size and no two tasks that run at the same time share it, so it can index scratch memory.
typedef void (*PoolTask)(void *context, int index, int worker);

// The cores that this process may use, given its affinity mask and its cgroup's quota.
int core_count();

// The pool has `threads` workers, the caller of pool_for among them; 0 means core_count().
Pool *pool_open(int threads, Error *err);
void pool_close(Pool *pool);
int pool_size(const Pool *pool);

// Whoever starts a long job gives the pool a flag, or null. Any thread may raise it. The job's loops then skip their
// work, and end with pool_check_cancel, which fails once the flag has been raised.
void pool_set_cancel(Pool *pool, const volatile int *flag);
bool pool_cancelled(const Pool *pool);
bool pool_check_cancel(const Pool *pool, Error *err);

// Calls `task` for each index in [0, count) and returns when all are done. Callers on different threads take turns;
// a task must not call pool_for on its own pool.
void pool_for(Pool *pool, int count, PoolTask task, void *context);

// The same for a lambda taking (index, worker).
template <typename Body>
void pool_for(Pool *pool, int count, Body body)
{
    pool_for(
        pool, count, [](void *context, int index, int worker) { (*(Body *)context)(index, worker); }, &body);
}
