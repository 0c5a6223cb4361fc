#include "dist/watchdog.h"

#include <string.h>
#include <unistd.h>

#include <algorithm>

#include "base/system.h"
#include "gpu/nccl.h"

constexpr int MICROSECONDS_PER_BEAT = 50000;
constexpr double SECONDS_OF_ROLL_CALL = 1.5;

// All ranks that wait run out of patience at once. Rank 0 speaks first, and rank 1 only if that has not.
constexpr double SECONDS_OF_PRECEDENCE = 3;

constexpr char NO_ANSWER[] = "does not answer; it has died, or is suspended or cut off";

void watchdog_set_waiting(Ranks *ranks, bool waiting)
{
    if (!ranks) return;
    ranks->since = seconds_now();
    ranks->waiting = waiting;
}

void watchdog_set_device(Ranks *ranks, Device *device)
{
    if (!ranks) return;
    pthread_mutex_lock(&ranks->device_lock);
    ranks->device = device;
    pthread_mutex_unlock(&ranks->device_lock);
}

static void beat(Ranks *ranks)
{
    Communicator *comm = ranks->comm;
    Error err = {};
    if (!comm->listen(comm, ranks->waiting ? HEARTBEAT_WAITING : HEARTBEAT_BUSY, ranks->heartbeats, &err)) {
        error_log(&err, "");
        comm->abort(comm);
    }
    usleep(MICROSECONDS_PER_BEAT);
}

static void call_roll(Ranks *ranks)
{
    std::fill_n(ranks->heartbeats, ranks_count(ranks), HEARTBEAT_SILENT);
    ranks->comm->ask(ranks->comm);
    for (double end = seconds_now() + SECONDS_OF_ROLL_CALL; seconds_now() < end && ranks->watching;) beat(ranks);
}

static void blame(const Ranks *ranks, Heartbeat heartbeat, const char *why, Error *err)
{
    for (int rank = 0; rank < ranks_count(ranks); rank++)
        if (rank != ranks_index(ranks) && ranks->heartbeats[rank] == heartbeat)
            fail(err, "rank %d on %s %s", rank, ranks->hosts[rank].text, why);
}

// A rank that is slow itself blames only those that are gone.
static bool judge(const Ranks *ranks, Error *err)
{
    blame(ranks, HEARTBEAT_SILENT, NO_ANSWER, err);
    if (!failed(err) && ranks->waiting) {
        blame(ranks, HEARTBEAT_BUSY, "has stalled; it runs, but keeps the others waiting", err);
        if (!failed(err)) fail(err, "all ranks are waiting, so a GPU or the network between them has stalled");
    }
    return !failed(err) || fail(err, "  the job ends after -rank_timeout %g seconds without progress", ranks->timeout);
}

// A rank that dies breaks the others' connections, so the roll call comes before NCCL is blamed.
static void check_network(Ranks *ranks)
{
    Error broken = {}, err = {};
    pthread_mutex_lock(&ranks->device_lock);
    if (ranks->device) nccl_check(ranks->device, &broken);
    pthread_mutex_unlock(&ranks->device_lock);
    if (!failed(&broken)) return;
    call_roll(ranks);
    blame(ranks, HEARTBEAT_SILENT, NO_ANSWER, &err);
    fail_with(&err, &broken);
    error_log(&err, ranks->prefix);
    ranks->comm->abort(ranks->comm);
}

static void *watchdog_loop(void *argument)
{
    Ranks *ranks = (Ranks *)argument;
    double patience = ranks->timeout + SECONDS_OF_PRECEDENCE * min_int(ranks_index(ranks), 2), last_call = 0;
    while (ranks->watching) {
        beat(ranks);
        check_network(ranks);
        double since = ranks->since;
        if (seconds_now() - std::max(since, last_call) < patience) continue;
        call_roll(ranks);
        last_call = seconds_now();
        Error err = {};
        if (ranks->since != since || !ranks->watching || judge(ranks, &err)) continue;
        error_log(&err, "");
        ranks->comm->abort(ranks->comm);
    }
    return nullptr;
}

bool watchdog_start(Ranks *ranks, Error *err)
{
    if (!(ranks->heartbeats = ARENA_NEW(&ranks->arena, Heartbeat, ranks_count(ranks), err))) return false;
    pthread_mutex_init(&ranks->device_lock, nullptr);
    watchdog_set_waiting(ranks, false);
    ranks->watching = true;
    int code = pthread_create(&ranks->watchdog_thread, nullptr, watchdog_loop, ranks);
    return code == 0 || fail_as(err, ERROR_IO, "cannot start a thread: %s", strerror(code));
}

void watchdog_stop(Ranks *ranks)
{
    ranks->watching = false;
    pthread_join(ranks->watchdog_thread, nullptr);
}
