// Sums over several GPUs, each in a process of its own. It needs no header of CUDA's or NCCL's.
#pragma once

#include "plan/plan.h"

// One rank makes it, and all need it to find each other.
struct NcclId {
    char bytes[128];
};

// Whether this binary has NCCL and can load it.
bool nccl_present(Error *err);

// NCCL refuses two ranks on one GPU, unless it takes them for machines of their own. That is slow, and for tests.
void nccl_pose_as_machine(int number);

bool nccl_make_id(NcclId *id, Error *err);

// Returns once all `count` ranks have called it.
bool nccl_open(Device *device, const NcclId *id, int rank, int count, Error *err);

// Fails once NCCL's own threads have met an error, such as a lost connection. The sum that is under way then never
// ends, so another thread has to ask.
bool nccl_check(Device *device, Error *err);

// After all plans have been unloaded.
void nccl_close(Gpu *gpu);

// Sums the step's out[0] in place.
void nccl_allreduce(const Step *step, Gpu *gpu);
