#include "dist/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "base/checksum.h"
#include "base/text.h"
#include "dist/watchdog.h"

int ranks_launched()
{
    int count;
    for (const char *name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"})
        if (const char *text = getenv(name); text && text_int(text, &count) && count > 0) return count;
    return getenv("PMIX_RANK") ? 0 : 1;
}

void ranks_open(Ranks *ranks, Communicator *comm, double timeout)
{
    HostName own = {};
    gethostname(own.text, sizeof own.text - 1);
    ranks->comm = comm;
    ranks->timeout = timeout;
    snprintf(ranks->prefix, sizeof ranks->prefix, "rank %d on %s: ", comm->rank, own.text);
    if (comm->rank > 0) log_set_filter(LOG_ERROR, ranks->prefix);

    Error err = {};
    ranks->hosts = ARENA_NEW(&ranks->arena, HostName, comm->count, &err);
    ranks->numbers = ARENA_NEW(&ranks->arena, int, comm->count, &err);
    if (failed(&err) || !watchdog_start(ranks, &err)) ranks_abort(ranks, &err);
    ranks_gather(ranks, &own, sizeof own, ranks->hosts);
    for (int rank = 0; rank < comm->count; rank++) {
        if (strcmp(ranks->hosts[rank].text, own.text) != 0) continue;
        ranks->local += rank < comm->rank;
        ranks->locals++;
    }
}

// No rank leaves while another could still take that for a death.
void ranks_close(Ranks *ranks)
{
    if (!ranks) return;
    allreduce_max(ranks, 0);
    watchdog_stop(ranks);
    ranks->comm->close(ranks->comm);
    arena_free(&ranks->arena);
}

void ranks_gather(Ranks *ranks, const void *own, size_t bytes, void *every)
{
    if (!ranks) return (void)memcpy(every, own, bytes);
    watchdog_set_waiting(ranks, true);
    ranks->comm->gather(ranks->comm, own, bytes, every);
    watchdog_set_waiting(ranks, false);
}

void ranks_broadcast(Ranks *ranks, int from, void *data, size_t bytes)
{
    if (!ranks) return;
    watchdog_set_waiting(ranks, true);
    ranks->comm->broadcast(ranks->comm, from, data, bytes);
    watchdog_set_waiting(ranks, false);
}

static const int *gather_number(Ranks *ranks, int own)
{
    ranks_gather(ranks, &own, sizeof own, ranks->numbers);
    return ranks->numbers;
}

int allreduce_max(Ranks *ranks, int own)
{
    if (!ranks) return own;
    const int *numbers = gather_number(ranks, own);
    return *std::max_element(numbers, numbers + ranks_count(ranks));
}

int allreduce_min(Ranks *ranks, int own)
{
    return -allreduce_max(ranks, -own);
}

int allreduce_sum(Ranks *ranks, int own)
{
    if (!ranks) return own;
    const int *numbers = gather_number(ranks, own);
    return std::accumulate(numbers, numbers + ranks_count(ranks), 0);
}

bool ranks_gather_errors(Ranks *ranks, Error *err)
{
    if (!ranks) return !failed(err);
    const int *marks =
        gather_number(ranks, failed(err) ? (int)checksum_add(0, err->message, strlen(err->message)) | 1 : 0);
    const int *end = marks + ranks_count(ranks);
    Error pooled = {};
    for (const int *mark = marks; mark < end; mark++) {
        if (!*mark || std::find(marks, mark, *mark) != mark) continue;
        int rank = (int)(mark - marks), alike = (int)std::count(mark, end, *mark);
        Error theirs = *err;
        ranks_broadcast(ranks, rank, &theirs, sizeof theirs);
        fail_with(&pooled, &theirs);
        if (alike < ranks_count(ranks))
            fail(&pooled, "  that is on rank %d on %s%s", rank, ranks->hosts[rank].text,
                 alike > 1 ? ", and others" : "");
    }
    *err = ranks_is_main(ranks) ? pooled : Error{};
    return !failed(&pooled);
}

bool ranks_check_equal(Ranks *ranks, const RankValue *terms, int count, Error *err)
{
    bool agreed = true;
    for (const RankValue *term = terms; ranks && term < terms + count; term++) {
        const int *sums = gather_number(ranks, (int)term->checksum), *end = sums + ranks_count(ranks);
        int other = (int)(std::find_if(sums, end, [&](int sum) { return sum != sums[0]; }) - sums);
        if (other == ranks_count(ranks)) continue;
        agreed = false;
        if (ranks_is_main(ranks))
            fail(err, "rank %d on %s differs from rank 0 on %s in %s; every rank needs the same", other,
                 ranks->hosts[other].text, ranks->hosts[0].text, term->what);
    }
    return agreed;
}

void ranks_abort(Ranks *ranks, const Error *err)
{
    if (!ranks) return;
    error_log(err, ranks_is_main(ranks) ? "" : ranks->prefix);
    ranks->comm->abort(ranks->comm);
}
