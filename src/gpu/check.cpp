#include "gpu/check.h"

constexpr bool same(CudaCode ours, cudaError_t theirs)
{
    return (int)ours == (int)theirs;
}

static_assert(same(CODE_SUCCESS, cudaSuccess));
static_assert(same(CODE_OUT_OF_MEMORY, cudaErrorMemoryAllocation));
static_assert(same(CODE_STUB_LIBRARY, cudaErrorStubLibrary));
static_assert(same(CODE_OLD_DRIVER, cudaErrorInsufficientDriver));
static_assert(same(CODE_BUSY, cudaErrorDevicesUnavailable));
static_assert(same(CODE_INVALID_FUNCTION, cudaErrorInvalidDeviceFunction));
static_assert(same(CODE_NO_DEVICE, cudaErrorNoDevice));
static_assert(same(CODE_NO_KERNEL_IMAGE, cudaErrorNoKernelImageForDevice));
static_assert(same(CODE_BAD_MEMORY, cudaErrorECCUncorrectable));
static_assert(same(CODE_NO_PTX_COMPILER, cudaErrorJitCompilerNotFound));
static_assert(same(CODE_PTX_TOO_NEW, cudaErrorUnsupportedPtxVersion));
static_assert(same(CODE_PTX_DISABLED, cudaErrorJitCompilationDisabled));
static_assert(same(CODE_ILLEGAL_ADDRESS, cudaErrorIllegalAddress));
static_assert(same(CODE_WATCHDOG, cudaErrorLaunchTimeout));
static_assert(same(CODE_STACK_ERROR, cudaErrorHardwareStackError));
static_assert(same(CODE_LAUNCH_FAILURE, cudaErrorLaunchFailure));
static_assert(same(CODE_DRIVER_MISMATCH, cudaErrorSystemDriverMismatch));
static_assert(same(CODE_COMPAT_UNSUPPORTED, cudaErrorCompatNotSupportedOnDevice));
static_assert(same(CODE_UNKNOWN, cudaErrorUnknown));

Status status_of(cudaError_t code)
{
    if (code == cudaSuccess) return {};
    cudaGetLastError();  // or the next launch would report it again
    return cuda_failure(code, cudaGetErrorString(code));
}
