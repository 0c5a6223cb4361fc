// What the user is told when a call to CUDA, cuBLAS or cuDNN fails. It needs none of their headers.
#pragma once

#include "plan/plan.h"

// The values of cudaError_t that get advice of their own. check.cpp holds them against the toolkit's.
enum CudaCode {
    CODE_SUCCESS = 0,
    CODE_OUT_OF_MEMORY = 2,
    CODE_STUB_LIBRARY = 34,
    CODE_OLD_DRIVER = 35,
    CODE_BUSY = 46,
    CODE_INVALID_FUNCTION = 98,
    CODE_NO_DEVICE = 100,
    CODE_NO_KERNEL_IMAGE = 209,
    CODE_BAD_MEMORY = 214,
    CODE_NO_PTX_COMPILER = 221,
    CODE_PTX_TOO_NEW = 222,
    CODE_PTX_DISABLED = 223,
    CODE_ILLEGAL_ADDRESS = 700,
    CODE_WATCHDOG = 702,
    CODE_STACK_ERROR = 714,  // from here to the next, each is a kernel that went wrong
    CODE_LAUNCH_FAILURE = 719,
    CODE_DRIVER_MISMATCH = 803,
    CODE_COMPAT_UNSUPPORTED = 804,
    CODE_UNKNOWN = 999,
};

// The result of a call, whichever library made it.
struct Status {
    const char *failure;  // null for success
    bool lost;            // the GPU's context is gone: a kernel went wrong, or the GPU did
    const char *advice = nullptr;
    ErrorKind kind = ERROR_GPU;
};

// `text` is the runtime's own for the code, which is not CODE_SUCCESS.
Status cuda_failure(int code, const char *text);

// Where an error goes, and the step that is being loaded or run, if any.
struct Caller {
    Error *err;
    const Step *step;
};

// For a failure, records the call, its place in the source, and the step's kernel, layer and pass.
bool check_error(Caller caller, Status status, const char *call, const char *file, int line);
