#include "conv/depthwise.h"
#include "gpu/formula.cuh"

GPU_FORMULA(depthwise_forward_gpu, depthwise_forward)
GPU_FORMULA(depthwise_data_gradient_gpu, depthwise_data_gradient)
GPU_FORMULA(depthwise_weight_gradient_gpu, depthwise_weight_gradient)
