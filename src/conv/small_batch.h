// Inference on one image or a few. A layer then takes microseconds, and the time goes into starting kernels and waiting
// for memory. So one kernel of our own does the convolution, batch norm, the activation and any pooling, and spreads
// even a 13 x 13 layer over the whole GPU.
#pragma once

#include "conv/conv_step.h"
#include "kernels/batchnorm.h"

extern const Kernel SMALL_ACTIVATE;

bool small_suits(const Hardware &hardware, const Convolution &v);

void small_activate_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
