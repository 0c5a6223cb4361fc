// device_open in a build without CUDA.
#include "gpu/gpu.h"

Device *device_open(const DeviceChoice *choice, Error *err)
{
    if (!choice->cpu && choice->gpu >= 0) {
        fail(err,
             "GPU %d was asked for, but this darknet was built without CUDA; install the CUDA toolkit and run `make` "
             "again, or use -nogpu",
             choice->gpu);
        return nullptr;
    }
    Device *device = cpu_open(choice->threads, err);
    if (device)
        note("Using the CPU with %d threads%s", device->hardware.processors,
             choice->cpu ? "" : ": this darknet was built without CUDA");
    return device;
}
