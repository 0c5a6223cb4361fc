#include "gpu/elementwise.cuh"
#include "image/preprocess_effects.h"

GPU_ELEMENTWISE(preprocess_general_gpu, preprocess_general_op)
GPU_ELEMENTWISE(blur_rows_gpu, blur_rows_op)
GPU_ELEMENTWISE(blur_and_noise_gpu, blur_and_noise_op)
