#include "dist/sum.h"

#include "dist/watch.h"
#include "gpu/nccl.h"

bool sum_connect(Ranks *ranks, Device *device, Error *err)
{
    if (!ranks || device->hardware.backend == BACKEND_CPU) return true;
    NcclId id = {};
    if (ranks_leads(ranks) && !nccl_make_id(&id, err)) return false;
    ranks_broadcast(ranks, 0, &id, sizeof id);
    watch_waiting(ranks, true);
    bool ok = nccl_open(device, &id, ranks_own(ranks), ranks_count(ranks), err);
    watch_waiting(ranks, false);
    if (ok) watch_device(ranks, device);
    return ok;
}

// A rank that has closed its GPU could look like a broken connection to one that still watches.
void sum_disconnect(Ranks *ranks)
{
    watch_device(ranks, nullptr);
    ranks_most(ranks, 0);
}

static void sum_cpu(const Step *step, Pool *)
{
    Ranks *ranks = *(Ranks *const *)step->args;
    watch_waiting(ranks, true);
    ranks->link->sum(ranks->link, (float *)step->operands.out[0].data, step->operands.out[0].c);
    watch_waiting(ranks, false);
}

void plan_rank_sum(Plan *plan, Ranks *ranks, Tensor t)
{
    static const Kernel SUM = {"sum over ranks", sum_cpu, nccl_sum, nullptr};
    Step *step = plan_step(plan, &SUM, &ranks, sizeof ranks);
    step->operands.in[0] = step->operands.out[0] = t;
    step->exchanges = true;
}
