#include "net/out_of_memory.h"

bool fail_out_of_memory(const Network *net, const Device *device, OutOfMemory s, Shape fitting, Error *err)
{
    bool resized = s.w != net->settings.width || s.h != net->settings.height;
    const char *why = resized ? ", the largest size of `random`," : "";
    if (s.needed)
        fail_as(err, ERROR_MEMORY,
                "%s: out of memory: one image of %d x %d%s needs %zu MiB, but there is room for %zu MiB on the %s",
                net->cfg, s.w, s.h, why, s.needed / MIB + 1, s.budget / MIB, device->name);
    else
        fail(err, "%s: one image of %d x %d%s makes a tensor of more than 2^31 elements", net->cfg, s.w, s.h, why);

    if (fitting.w)
        fail(err, "  fix: width=%d and height=%d would fit", fitting.w, fitting.h);
    else
        fail(err, "  fix: no smaller width and height would fit; free some memory, or use a smaller network");
    if (s.needed && device->hardware.backend == BACKEND_GPU)
        fail(err, "  the room is what is free within -gpu_memory; `darknet doctor` shows who holds the rest");
    return false;
}
