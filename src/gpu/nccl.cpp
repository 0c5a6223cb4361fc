#include "gpu/nccl.h"

#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/context.h"
#include "gpu/dynamic_library.h"

static_assert(sizeof(NcclId) == sizeof(ncclUniqueId));

// clang-format off
#define NCCL_FUNCTIONS(X) \
    X(ncclGetUniqueId) X(ncclCommInitRank) X(ncclCommDestroy) X(ncclAllReduce) \
    X(ncclGetErrorString) X(ncclGetLastError) X(ncclCommGetAsyncError)
// clang-format on

struct Nccl {
    ncclComm_t ranks;
    NCCL_FUNCTIONS(LIBRARY_POINTER)
};

static bool load(Nccl *table, Error *err)
{
    // Otherwise NCCL connects, and takes memory, only when a plan first needs it.
    setenv("NCCL_RUNTIME_CONNECT", "0", 0);
    const Symbol symbols[] = {NCCL_FUNCTIONS(LIBRARY_SYMBOL)};
    return library_open("libnccl.so.2", symbols, COUNT_OF(symbols), err);
}

// NCCL's own account of the cause is usually the helpful one.
static Status status_of(const Nccl *nccl, ncclResult_t code)
{
    if (code == ncclSuccess) return {};
    const char *cause = nccl->ncclGetLastError(nullptr);
    return {cause && *cause ? cause : nccl->ncclGetErrorString(code), false,
            code == ncclInvalidUsage ? "start one rank for each GPU"
                                     : "NCCL_DEBUG=INFO shows more; NCCL_SOCKET_IFNAME chooses the network"};
}

#define CHECK_NCCL(caller, nccl, call) check_error(caller, status_of(nccl, (nccl)->call), #call, __FILE__, __LINE__)

bool nccl_present(Error *err)
{
    Nccl nccl = {};
    return load(&nccl, err);
}

void nccl_pose_as_machine(int number)
{
    char name[32];
    snprintf(name, sizeof name, "darknet-rank-%d", number);
    setenv("NCCL_HOSTID", name, 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 0);
    setenv("NCCL_IB_DISABLE", "1", 0);
}

bool nccl_make_id(NcclId *id, Error *err)
{
    Nccl nccl = {};
    return load(&nccl, err) && CHECK_NCCL((Caller{err, nullptr}), &nccl, ncclGetUniqueId((ncclUniqueId *)id));
}

bool nccl_open(Device *device, const NcclId *id, int rank, int count, Error *err)
{
    Gpu *gpu = gpu_enter(device, err);
    if (!gpu) return false;
    Nccl *nccl = gpu->nccl = (Nccl *)calloc(1, sizeof *nccl);
    if (!nccl) return fail_as(err, ERROR_MEMORY, "out of host memory: cannot start NCCL");
    ncclUniqueId unique;
    memcpy(&unique, id, sizeof unique);
    return load(nccl, err) &&
           CHECK_NCCL((Caller{err, nullptr}), nccl, ncclCommInitRank(&nccl->ranks, count, unique, rank));
}

bool nccl_check(Device *device, Error *err)
{
    const Nccl *nccl = ((const Gpu *)device)->nccl;
    Caller caller = {err, nullptr};
    ncclResult_t state = ncclSuccess;
    return CHECK_NCCL(caller, nccl, ncclCommGetAsyncError(nccl->ranks, &state)) &&
           (state == ncclInProgress ||
            check_error(caller, status_of(nccl, state), "ncclAllReduce", __FILE__, __LINE__));
}

void nccl_close(Gpu *gpu)
{
    if (gpu->nccl && gpu->nccl->ranks) CHECK_NCCL(gpu->caller, gpu->nccl, ncclCommDestroy(gpu->nccl->ranks));
    free(gpu->nccl);
}

void nccl_allreduce(const Step *step, Gpu *gpu)
{
    const Tensor &t = step->operands.out[0];
    ncclDataType_t type = t.type == TYPE_F32 ? ncclFloat32 : t.type == TYPE_F16 ? ncclFloat16 : ncclBfloat16;
    CHECK_NCCL(gpu->caller, gpu->nccl,
               ncclAllReduce(t.data, t.data, t.c, type, ncclSum, gpu->nccl->ranks, gpu->stream));
}
