#include "gpu/errors.h"

#include <stdio.h>
#include <string.h>

Status cuda_failure(int code, const char *text)
{
    switch (code) {
    case CODE_OUT_OF_MEMORY:
        return {text, false, "end other programs that use the GPU; `darknet doctor` shows who holds its memory",
                ERROR_MEMORY};
    case CODE_WATCHDOG:
        return {text, true, "the GPU drives a display, whose watchdog ends long kernels; -gpu_memory shortens them"};
    case CODE_BAD_MEMORY: return {text, true, "the GPU's memory is faulty; `nvidia-smi -q -d ECC` counts its errors"};
    case CODE_ILLEGAL_ADDRESS:
    case CODE_UNKNOWN: return {text, true};
    default: return {text, code >= CODE_STACK_ERROR && code <= CODE_LAUNCH_FAILURE};
    }
}

bool check_error(Caller caller, Status status, const char *call, const char *file, int line)
{
    if (!status.failure) return true;
    // Once the context is gone, every later call fails in the same way.
    if (status.lost && strstr(caller.err->message, status.failure)) return false;

    char during[160] = "";
    if (const Step *step = caller.step; step && step->layer_name)
        snprintf(during, sizeof during, " in \"%s\" of layer %s, %s pass", step->kernel->name, step->layer_name,
                 phase_name(step->phase));
    else if (step)
        snprintf(during, sizeof during, " in \"%s\"", step->kernel->name);
    fail_as(caller.err, status.kind, "GPU error%s: %s (%.*s at %s:%d)", during, status.failure, (int)strcspn(call, "("),
            call, file, line);
    if (status.lost)
        fail(caller.err, "  this is a bug in darknet or a hardware failure, not a problem with your files");
    if (status.advice) return fail(caller.err, "  fix: %s", status.advice);
    if (status.lost)
        fail(caller.err, "  fix: run `darknet doctor` to test the GPU; if it passes, repeat the command with "
                         "DARKNET_DEBUG=1, which names the kernel at fault, and report its output");
    return false;
}
