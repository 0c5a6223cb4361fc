#include "gpu/check.h"

#include <stdio.h>
#include <string.h>

Status status_of(cudaError_t code)
{
    if (code == cudaSuccess) return {};
    cudaGetLastError();  // or the next launch would report it again
    bool lost = code == cudaErrorIllegalAddress || code == cudaErrorMisalignedAddress ||
                code == cudaErrorLaunchFailure || code == cudaErrorIllegalInstruction ||
                code == cudaErrorLaunchTimeout || code == cudaErrorECCUncorrectable;
    return {cudaGetErrorString(code), lost};
}

bool check_error(Caller caller, Status status, const char *call, const char *file, int line)
{
    if (!status.failure) return true;
    char during[128] = "";
    if (const Step *step = caller.step; step && step->layer >= 0)
        snprintf(during, sizeof during, " in \"%s\" of layer %d, %s pass", step->kernel->name, step->layer,
                 phase_name(step->phase));
    else if (step)
        snprintf(during, sizeof during, " in \"%s\"", step->kernel->name);
    fail(caller.err, "GPU error%s: %s (%.*s at %s:%d)", during, status.failure, (int)strcspn(call, "("), call, file,
         line);
    if (status.lost)
        fail(caller.err, "this is a bug in darknet or a fault of the hardware, not a problem with your files");
    return false;
}
