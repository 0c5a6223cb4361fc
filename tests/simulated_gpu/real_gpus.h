// GPUs that people own, as CUDA describes them. Shared memory is the most that one block may ask for, from the table of
// compute capabilities in the CUDA programming guide.
#pragma once

#include <cuda_runtime.h>
#include <stdio.h>

struct RealGpu {
    const char *id, *name;
    int capability, processors, shared_kib, memory_gib;
    bool integrated;
    const char *trains_in;  // with code of its own generation
};

// clang-format off
constexpr RealGpu GPUS[] = {
    {"gtx1070", "NVIDIA GeForce GTX 1070",  61,  15,  48,   8, false, "fp32"},
    {"v100",    "Tesla V100-SXM2-16GB",     70,  80,  96,  16, false, "fp16"},
    {"gtx1660", "NVIDIA GeForce GTX 1660",  75,  22,  64,   6, false, "fp32"},
    {"t4",      "Tesla T4",                 75,  40,  64,  15, false, "fp16"},
    {"a100",    "NVIDIA A100-SXM4-40GB",    80, 108, 163,  40, false, "bf16"},
    {"rtx3060", "NVIDIA GeForce RTX 3060",  86,  28,  99,  12, false, "bf16"},
    {"orin",    "Orin",                     87,  16, 163,  32, true,  "bf16"},
    {"rtx4090", "NVIDIA GeForce RTX 4090",  89, 128,  99,  24, false, "bf16"},
    {"h100",    "NVIDIA H100 80GB HBM3",    90, 132, 227,  80, false, "bf16"},
    {"b200",    "NVIDIA B200",             100, 148, 227, 180, false, "bf16"},
    {"rtx5090", "NVIDIA GeForce RTX 5090", 120, 170,  99,  32, false, "bf16"},
};
// clang-format on

constexpr size_t DEFAULT_SHARED_BYTES = 48 << 10;

inline size_t shared_bytes(const RealGpu &gpu)
{
    return (size_t)gpu.shared_kib << 10;
}

inline size_t memory_bytes(const RealGpu &gpu)
{
    return (size_t)gpu.memory_gib << 30;
}

inline void describe(const RealGpu &gpu, cudaDeviceProp *properties)
{
    snprintf(properties->name, sizeof properties->name, "%s", gpu.name);
    properties->major = gpu.capability / 10;
    properties->minor = gpu.capability % 10;
    properties->multiProcessorCount = gpu.processors;
    properties->sharedMemPerBlock = DEFAULT_SHARED_BYTES;
    properties->sharedMemPerBlockOptin = shared_bytes(gpu);
    properties->totalGlobalMem = memory_bytes(gpu);
    properties->integrated = gpu.integrated;
}
