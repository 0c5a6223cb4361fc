// Ranks on one machine without a launcher. Rank 0 is the parent of the others, and they share a little memory.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "base/system.h"
#include "dist/communicator.h"

constexpr double SECONDS_TO_SILENCE = 1;

struct Seat {
    std::atomic<double> heard;  // seconds_now, which all processes share
    std::atomic<Heartbeat> heartbeat;
    std::atomic<bool> closed;
};

struct Board {
    pthread_barrier_t barrier;
    std::atomic<bool> aborted;
    Seat seats[MAX_FORKED_RANKS];
    char message[256 << 10];
};

struct ForkCommunicator {
    Communicator comm;  // first, so that a pointer to it is one to the ForkCommunicator
    Board *board;
    pid_t pids[MAX_FORKED_RANKS];  // a child knows those up to its parent's
};

static void fork_broadcast(Communicator *comm, int from, void *data, size_t bytes)
{
    Board *board = ((ForkCommunicator *)comm)->board;
    for (size_t done = 0; done < bytes; done += sizeof board->message) {
        size_t piece = std::min(bytes - done, sizeof board->message);
        if (comm->rank == from) memcpy(board->message, (char *)data + done, piece);
        pthread_barrier_wait(&board->barrier);
        if (comm->rank != from) memcpy((char *)data + done, board->message, piece);
        pthread_barrier_wait(&board->barrier);
    }
}

static void fork_gather(Communicator *comm, const void *own, size_t bytes, void *all)
{
    Board *board = ((ForkCommunicator *)comm)->board;
    size_t capacity = sizeof board->message / comm->count;
    for (size_t done = 0; done < bytes; done += capacity) {
        size_t piece = std::min(bytes - done, capacity);
        memcpy(board->message + comm->rank * capacity, (const char *)own + done, piece);
        pthread_barrier_wait(&board->barrier);
        for (int rank = 0; rank < comm->count; rank++)
            memcpy((char *)all + rank * bytes + done, board->message + rank * capacity, piece);
        pthread_barrier_wait(&board->barrier);
    }
}

// A child that has ended is left for fork_close or fork_abort to reap, so that its number is not given away.
static bool child_lives(const ForkCommunicator *f, int rank, Error *err)
{
    siginfo_t end = {};
    if (waitid(P_PID, f->pids[rank], &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0) return true;
    if (f->board->seats[rank].closed) return true;
    if (f->board->aborted) return false;
    if (end.si_code == CLD_EXITED) return fail(err, "rank %d has ended early, with status %d", rank, end.si_status);
    return fail(err, "rank %d has died of signal %d (%s)", rank, end.si_status, strsignal(end.si_status));
}

static bool fork_listen(Communicator *comm, Heartbeat own, Heartbeat *heartbeats, Error *err)
{
    const ForkCommunicator *f = (const ForkCommunicator *)comm;
    Seat *seats = f->board->seats;
    double now = seconds_now();
    seats[comm->rank].heartbeat = own;
    seats[comm->rank].heard = now;
    for (int rank = 0; rank < comm->count; rank++) {
        heartbeats[rank] =
            now - seats[rank].heard < SECONDS_TO_SILENCE ? seats[rank].heartbeat.load() : HEARTBEAT_SILENT;
        if (comm->rank == 0 && rank > 0 && !child_lives(f, rank, err)) return false;
    }
    if (comm->rank > 0 && getppid() != f->pids[0])
        return !f->board->aborted.exchange(true) && fail(err, "rank 0 has died");
    return !f->board->aborted;
}

static void end_children(const ForkCommunicator *f, int count, bool by_force)
{
    for (int rank = 1; rank < count && by_force; rank++) kill(f->pids[rank], SIGKILL);
    for (int rank = 1; rank < count; rank++) waitpid(f->pids[rank], nullptr, 0);
}

// Rank 0 ends by itself if it can, so that the job's status is that of an error.
static void fork_abort(Communicator *comm)
{
    const ForkCommunicator *f = (const ForkCommunicator *)comm;
    f->board->aborted = true;
    if (comm->rank == 0)
        end_children(f, comm->count, true);
    else if (getppid() == f->pids[0] && seconds_now() - f->board->seats[0].heard > SECONDS_TO_SILENCE)
        kill(f->pids[0], SIGKILL);
    _exit(EXIT_FAILURE);
}

static void fork_close(Communicator *comm)
{
    ForkCommunicator *f = (ForkCommunicator *)comm;
    f->board->seats[comm->rank].closed = true;
    if (comm->rank == 0) end_children(f, comm->count, false);
    munmap(f->board, sizeof *f->board);
    free(f);
}

static Board *open_board(int count)
{
    Board *board = (Board *)mmap(nullptr, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) return nullptr;
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, count);
    pthread_barrierattr_destroy(&shared);
    for (Seat &seat : board->seats) seat.heard = seconds_now();
    return board;
}

Communicator *communicator_fork(int count, Error *err)
{
    Board *board = open_board(count);
    ForkCommunicator *f = board ? (ForkCommunicator *)malloc(sizeof *f) : nullptr;
    if (!f) {
        fail_as(err, ERROR_MEMORY, "out of host memory: cannot start %d ranks", count);
        return nullptr;
    }
    *f = {{0, count, fork_gather, fork_broadcast, nullptr, fork_close, [](Communicator *) {}, fork_listen, fork_abort},
          board,
          {getpid()}};
    signal(SIGCHLD, SIG_DFL);  // if it were ignored, a child's end could not be seen
    fflush(nullptr);
    for (int rank = 1; rank < count && f->comm.rank == 0; rank++) {
        if ((f->pids[rank] = fork()) == 0) f->comm.rank = rank;
        if (f->pids[rank] >= 0) continue;
        fail_as(err, ERROR_IO, "cannot start a process for rank %d: %s", rank, strerror(errno));
        end_children(f, rank, true);
        munmap(board, sizeof *board);
        free(f);
        return nullptr;
    }
    return &f->comm;
}
