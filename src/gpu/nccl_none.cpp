// A build without NCCL trains on one GPU.
#include "gpu/nccl.h"

bool nccl_present(Error *err)
{
    return fail_as(err, ERROR_GPU,
                   "several GPUs need NCCL, and this darknet was built without it\n"
                   "  fix: install CUDA and libnccl-dev, and run make again");
}

void nccl_pose_as_machine(int)
{
}

bool nccl_make_id(NcclId *, Error *err)
{
    return nccl_present(err);
}

bool nccl_open(Device *, const NcclId *, int, int, Error *err)
{
    return nccl_present(err);
}

bool nccl_check(Device *, Error *err)
{
    return nccl_present(err);
}

void nccl_close(Gpu *)
{
}

void nccl_allreduce(const Step *, Gpu *)
{
}
