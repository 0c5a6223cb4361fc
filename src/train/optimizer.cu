#include "gpu/elementwise.cuh"
#include "train/optimizer.h"

GPU_ELEMENTWISE(collect_gpu, collect_op)
GPU_ELEMENTWISE(grad_norm_gpu, grad_norm_op)
GPU_ELEMENTWISE(apply_plain_gpu, apply_plain_op)
GPU_ELEMENTWISE(apply_general_gpu, apply_general_op)
GPU_ELEMENTWISE(scaler_gpu, scaler_op)
