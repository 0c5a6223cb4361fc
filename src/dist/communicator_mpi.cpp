// Ranks that mpirun or srun has started. By MPI's default, a call that fails ends the job.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include <algorithm>

#include "dist/communicator.h"

struct MpiCommunicator {
    Communicator comm;  // first, so that a pointer to it is one to the MpiCommunicator
    MPI_Comm watch;     // its messages are empty: the tag is a Heartbeat, or a question
};

constexpr int QUESTION = HEARTBEAT_WAITING + 1;

static void mpi_gather(Communicator *, const void *own, size_t bytes, void *all)
{
    MPI_Allgather(own, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, MPI_COMM_WORLD);
}

static void mpi_broadcast(Communicator *, int from, void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += INT_MAX)
        MPI_Bcast((char *)data + done, (int)std::min<size_t>(bytes - done, INT_MAX), MPI_BYTE, from, MPI_COMM_WORLD);
}

// MPI only advises that an all-reduce give every rank the same bits. Their weights must not drift apart.
static void mpi_allreduce(Communicator *comm, float *values, size_t count)
{
    MPI_Reduce(comm->rank == 0 ? MPI_IN_PLACE : values, values, (int)count, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Bcast(values, (int)count, MPI_FLOAT, 0, MPI_COMM_WORLD);
}

// It must not wait for a rank that may be gone.
static void send_tag(Communicator *comm, int to, int tag)
{
    MPI_Request request;
    MPI_Isend(nullptr, 0, MPI_BYTE, to, tag, ((MpiCommunicator *)comm)->watch, &request);
    MPI_Request_free(&request);
}  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): a request that is freed needs no wait

static void mpi_ask(Communicator *comm)
{
    for (int rank = 0; rank < comm->count; rank++)
        if (rank != comm->rank) send_tag(comm, rank, QUESTION);
}

// A rank's death is the launcher's to report. Where that lets the others run on, they find the rank silent.
static bool mpi_listen(Communicator *comm, Heartbeat own, Heartbeat *heartbeats, Error *)
{
    MPI_Comm watch = ((MpiCommunicator *)comm)->watch;
    for (int arrived;;) {
        MPI_Status message;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, watch, &arrived, &message);
        if (!arrived) return true;
        MPI_Recv(nullptr, 0, MPI_BYTE, message.MPI_SOURCE, message.MPI_TAG, watch, MPI_STATUS_IGNORE);
        if (message.MPI_TAG == QUESTION)
            send_tag(comm, message.MPI_SOURCE, own);
        else
            heartbeats[message.MPI_SOURCE] = (Heartbeat)message.MPI_TAG;
    }
}

static void mpi_abort(Communicator *)
{
    MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}

static void mpi_close(Communicator *comm)
{
    MPI_Comm_free(&((MpiCommunicator *)comm)->watch);
    MPI_Finalize();
    free(comm);
}

Communicator *communicator_mpi(Error *err)
{
    MpiCommunicator *m = (MpiCommunicator *)malloc(sizeof *m);
    if (!m) {
        fail_as(err, ERROR_MEMORY, "out of host memory: cannot start MPI");
        return nullptr;
    }
    *m = {{0, 0, mpi_gather, mpi_broadcast, mpi_allreduce, mpi_close, mpi_ask, mpi_listen, mpi_abort}, MPI_COMM_NULL};
    int threads;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &m->comm.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &m->comm.count);
    MPI_Comm_dup(MPI_COMM_WORLD, &m->watch);
    if (threads == MPI_THREAD_MULTIPLE) return &m->comm;
    mpi_close(&m->comm);
    fail(err,
         "this MPI lacks MPI_THREAD_MULTIPLE, without which a stalled rank cannot be found; use Open MPI or MPICH");
    return nullptr;
}
