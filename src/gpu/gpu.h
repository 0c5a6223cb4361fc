// Choosing a device. This is all that the rest of the program sees of CUDA.
#pragma once

#include "plan/device.h"

// GPU memory to leave for cuDNN's and cuBLAS's code and handles, and for the graphs.
constexpr size_t GPU_LIBRARY_RESERVE = 384 * MIB;

struct DeviceChoice {
    bool cpu;             // -nogpu
    int gpu;              // -i; -1 takes the first GPU, or the CPU on a machine without one
    int threads;          // host threads; 0 for one per core
    size_t memory_limit;  // take at most this much GPU memory; 0 for no limit
    bool no_cudnn;        // convolutions go through cuBLAS, as in a build with CUDNN=0
};

// The NVIDIA GPUs that this process could choose from.
int device_gpu_count();

// Logs which device it took.
Device *device_open(const DeviceChoice *choice, Error *err);
