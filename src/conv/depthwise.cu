#include "conv/depthwise.h"
#include "gpu/elementwise.cuh"

GPU_ELEMENTWISE(depthwise_forward_gpu, depthwise_forward)
GPU_ELEMENTWISE(depthwise_data_gradient_gpu, depthwise_data_gradient)
GPU_ELEMENTWISE(depthwise_weight_gradient_gpu, depthwise_weight_gradient)
