#include "base/pipeline.h"

#include <pthread.h>
#include <string.h>

#include "base/c_locale.h"

struct Runner {
    struct Pipeline *pipeline;
    Stage stage;
    pthread_t thread;
    int64_t passed;  // items
    bool ended;
    Error err;
};

struct Pipeline {
    int count, slots;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Runner runners[PIPELINE_MAX_STAGES];
};

// False if no item will come, or none is wanted any more. The lock is held.
static bool await_item(Pipeline *p, const Runner *r)
{
    const Runner *first = p->runners, *last = first + p->count - 1;
    for (;; pthread_cond_wait(&p->changed, &p->lock)) {
        for (const Runner *later = r; later <= last; later++)
            if (later->ended) return false;
        if (r->passed < (r == first ? last->passed + p->slots : r[-1].passed)) return true;
        if (r != first && r[-1].ended) return false;
    }
}

static void *run_stage(void *runner)
{
    Runner *r = (Runner *)runner;
    Pipeline *p = r->pipeline;
    pthread_mutex_lock(&p->lock);
    while (await_item(p, r)) {
        pthread_mutex_unlock(&p->lock);
        bool passed = r->stage(p->context, (int)(r->passed % p->slots), &r->err);
        pthread_mutex_lock(&p->lock);
        if (!passed) break;
        r->passed++;
        pthread_cond_broadcast(&p->changed);
    }
    r->ended = true;
    pthread_cond_broadcast(&p->changed);
    pthread_mutex_unlock(&p->lock);
    return nullptr;
}

bool pipeline_run(const Stage *stages, int count, int slots, void *context, Error *err)
{
    Pipeline p = {count, slots, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, {}};
    for (int i = 0; i < count; i++) p.runners[i] = {&p, stages[i], {}, 0, false, {}};
    Runner *last = &p.runners[count - 1];
    int started = 0, code = 0;
    pthread_mutex_lock(&p.lock);
    while (started < count - 1 && !(code = thread_start<run_stage>(&p.runners[started].thread, &p.runners[started])))
        started++;
    if (code) last->ended = !fail_as(&last->err, ERROR_IO, "cannot start a thread: %s", strerror(code));
    pthread_mutex_unlock(&p.lock);
    run_stage(last);

    int earlier_errors = err->count;
    for (int i = 0; i < count; i++) {
        if (i < started) pthread_join(p.runners[i].thread, nullptr);
        fail_with(err, &p.runners[i].err);
    }
    return err->count == earlier_errors;
}
