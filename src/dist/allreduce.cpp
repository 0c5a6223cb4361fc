#include "dist/allreduce.h"

#include "dist/watchdog.h"
#include "gpu/nccl.h"

bool allreduce_connect(Ranks *ranks, Device *device, Error *err)
{
    if (!ranks || device->hardware.backend == BACKEND_CPU) return true;
    NcclId id = {};
    if (ranks_is_main(ranks) && !nccl_make_id(&id, err)) return false;
    ranks_broadcast(ranks, 0, &id, sizeof id);
    watchdog_set_waiting(ranks, true);
    bool ok = nccl_open(device, &id, ranks_index(ranks), ranks_count(ranks), err);
    watchdog_set_waiting(ranks, false);
    if (ok) watchdog_set_device(ranks, device);
    return ok;
}

// A rank that has closed its GPU could look like a broken connection to one that still watches.
void allreduce_disconnect(Ranks *ranks)
{
    watchdog_set_device(ranks, nullptr);
    allreduce_max(ranks, 0);
}

static void allreduce_cpu(const Step *step, Pool *)
{
    Ranks *ranks = *(Ranks *const *)step->args;
    watchdog_set_waiting(ranks, true);
    ranks->comm->sum(ranks->comm, (float *)step->operands.out[0].data, step->operands.out[0].c);
    watchdog_set_waiting(ranks, false);
}

void plan_allreduce(Plan *plan, Ranks *ranks, Tensor t)
{
    static const Kernel SUM = {"allreduce", allreduce_cpu, nccl_allreduce, nullptr};
    Step *step = plan_step(plan, &SUM, &ranks, sizeof ranks);
    step->operands.in[0] = step->operands.out[0] = t;
    step->is_allreduce = true;
}
