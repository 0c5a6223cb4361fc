// Work on a pool's threads that tells the log how far it has come.
#pragma once

#include <atomic>

#include "base/log.h"
#include "base/thread_pool.h"

// Set `what` and `count`. Any thread may count a step; the one that started them ends the job.
struct JobProgress {
    const char *what;
    int count;
    std::atomic<int> done = 0;
};

inline void progress_step(JobProgress *progress)
{
    if (int done = ++progress->done; done < progress->count) log_progress(progress->what, done, progress->count);
}

inline void progress_end(const JobProgress *progress)
{
    log_progress(progress->what, progress->count, progress->count);
}

// As pool_for.
template <typename Task>
void pool_for_with_progress(Pool *pool, const char *what, int count, Task task)
{
    JobProgress progress = {what, count};
    pool_for(pool, count, [&](int i, int worker) {
        task(i, worker);
        progress_step(&progress);
    });
    progress_end(&progress);
}
