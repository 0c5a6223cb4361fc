// A machine with any GPU, simulated below the CUDA runtime's interface. The product's own host code runs on it, from
// the probe to the launches. Kernels do not run, but a launch that the GPU would refuse is refused.
#pragma once

#include <stdint.h>

#include <map>
#include <set>
#include <string>

#include "real_gpus.h"

// What a kernel asks of any GPU, by its PTX.
struct KernelNeeds {
    size_t static_shared_bytes;
    int launch_bound;  // the most threads, for which the compiler has limited its registers; 0 for none
};

// By mangled name, for each kernel of this build.
const std::map<std::string, KernelNeeds> &kernel_needs();

struct Machine {
    RealGpu gpu;
    int code;  // the compute capability that the binary's code is for

    size_t pinned_limit = SIZE_MAX;
    bool refuses_more_shared_memory = false;

    std::set<std::string> libraries = {"libcublas.so." + std::to_string(CUDART_VERSION / 1000), "libnccl.so.2"};
    size_t cudnn_version = 91400, cudnn_cuda = CUDART_VERSION;
    int cudnn_create_status = 0, nccl_async_error = 0;

    // What has happened.
    std::set<std::string> launched = {};  // mangled names
    size_t largest_shared_bytes = 0;
    int cublas_products = 0;
    size_t allocated = 0, pinned = 0;
};

extern Machine machine;

// The names that the program's kernels have registered under.
std::set<std::string> registered_kernels();
