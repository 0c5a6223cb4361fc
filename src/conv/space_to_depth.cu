#include "conv/space_to_depth.h"
#include "gpu/elementwise.cuh"

GPU_ELEMENTWISE(space_to_depth_gpu, space_to_depth_op)
GPU_ELEMENTWISE(depth_to_space_gpu, depth_to_space_op)
