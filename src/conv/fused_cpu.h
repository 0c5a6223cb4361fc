// Inference on the CPU: a whole convolutional layer as one step. A task sums a block of the output that fits into the
// cache, and applies batch norm, the activation, a shortcut and a max pool before it writes anything. The weights are
// packed, or transformed for Winograd's method, only once, and are kept in BLOCK_PACKED_WEIGHTS.
#pragma once

#include "kernels/batchnorm.h"
#include "plan/convolution.h"

bool fused_cpu_suits(const Hardware &hardware, const Convolution &v);

// What the epilogue's step needs. It takes `scratch` as out[1].
struct FusedCpu {
    const Kernel *kernel;
    Tensor weights, scratch;
};

// Appends the step that packs the weights, which does nothing if they have not changed.
FusedCpu plan_fused_cpu(Plan *plan, const Convolution &v, Tensor weights);
