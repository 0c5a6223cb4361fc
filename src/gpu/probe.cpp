// device_open in a build with CUDA: finds out whether the GPU can be used, and if not, why.
#include <stdio.h>

#include "gpu/context.h"

static Device *use_cpu(const DeviceChoice *choice, const char *reason, Error *err)
{
    Device *device = cpu_open(choice->threads, err);
    if (device) note("Using the CPU with %d threads%s", device->hardware.processors, reason);
    return device;
}

// `code` is what counting the GPUs gave.
static bool explain_no_gpu(cudaError_t code, int driver, Error *err)
{
    if (driver == 0)
        fail(err, "no NVIDIA driver is installed, so no GPU can be used");
    else if (code == cudaErrorInsufficientDriver)
        fail(err,
             "the NVIDIA driver supports CUDA %d.%d, but this darknet was built with CUDA %d.%d; update the driver, or "
             "rebuild with an older toolkit",
             driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    else
        CHECK((Caller{err, nullptr}), code);
    return fail(err, "-nogpu runs on the CPU");
}

static bool explain_no_such_gpu(int index, int count, Error *err)
{
    fail(err, "there is no GPU %d; these are visible:", index);
    for (int i = 0; i < count; i++) {
        cudaDeviceProp properties;
        if (CHECK((Caller{err, nullptr}), cudaGetDeviceProperties(&properties, i)))
            fail(err, "  -i %d  %s", i, properties.name);
    }
    return false;
}

static bool probe_card(int index, Card *card, Error *err)
{
    Caller caller = {err, nullptr};
    cudaDeviceProp properties;
    if (!CHECK(caller, cudaGetDeviceProperties(&properties, index)) || !CHECK(caller, cudaSetDevice(index)))
        return false;
    int capability = 10 * properties.major + properties.minor;
    cudaFuncAttributes code;
    cudaError_t result = own_kernel_attributes(&code);
    if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction ||
        result == cudaErrorUnsupportedPtxVersion)
        return fail(err,
                    "this darknet has no code for GPU %d, %s, of compute capability %d.%d: it was built for %s; "
                    "rebuild it with `make ARCH=%d`",
                    index, properties.name, properties.major, properties.minor, BUILT_ARCHS, capability);
    if (!CHECK(caller, result)) return false;
    *card = {index, "", {BACKEND_GPU, min_int(capability, code.ptxVersion), properties.multiProcessorCount}};
    snprintf(card->name, sizeof card->name, "%s", properties.name);
    return true;
}

Device *device_open(const DeviceChoice *choice, Error *err)
{
    if (choice->cpu) return use_cpu(choice, "", err);
    int driver = 0, count = 0, index = max_int(choice->gpu, 0);
    if (!CHECK((Caller{err, nullptr}), cudaDriverGetVersion(&driver))) return nullptr;
    cudaError_t code = cudaGetDeviceCount(&count);
    if (choice->gpu < 0 && (driver == 0 || code == cudaErrorNoDevice))
        return use_cpu(choice, ": no NVIDIA GPU is visible", err);

    Card card;
    bool usable = code != cudaSuccess ? explain_no_gpu(code, driver, err)
                  : index >= count    ? explain_no_such_gpu(index, count, err)
                                      : probe_card(index, &card, err);
    Device *device = usable ? gpu_start(&card, choice, err) : nullptr;
    if (device) note("Using GPU %d: %s, with %zu MiB free", index, device->name, device->available(device) / MIB);
    return device;
}
