#include "conv/small_batch.h"

const Kernel SMALL_ACTIVATE = {"small convolution", nullptr, small_activate_gpu, nullptr};

bool small_suits(const Hardware &hardware, const Convolution &v)
{
    // Beyond this, cuDNN's larger tiles gain more than its second kernel costs.
    constexpr double MAX_FLOPS_PER_PROCESSOR = 12e6;
    double flops = 2.0 * v.n * v.out_h * v.out_w * (double)conv_weight_count(v);
    return conv_suits_mma(hardware, v) && v.in_stride % LANES == 0 && (v.size == 1 || v.size == 3) &&
           v.border == v.size / 2 && flops <= MAX_FLOPS_PER_PROCESSOR * hardware.processors;
}
