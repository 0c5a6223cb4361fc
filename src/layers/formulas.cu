// The layers' formulas on the GPU.
#include "gpu/formula.cuh"
#include "layers/channel_norm.h"
#include "layers/depthwise.h"
#include "layers/dropout.h"
#include "layers/maxpool.h"
#include "layers/reorg.h"
#include "layers/resample.h"
#include "layers/sum.h"

GPU_FORMULA(channel_norm_gpu, channel_norm)
GPU_FORMULA(channel_norm_gradient_gpu, channel_norm_gradient)
GPU_FORMULA(depthwise_forward_gpu, depthwise_forward)
GPU_FORMULA(depthwise_data_gradient_gpu, depthwise_data_gradient)
GPU_FORMULA(depthwise_weight_gradient_gpu, depthwise_weight_gradient)
GPU_FORMULA(fold_images_gpu, fold_images)
GPU_FORMULA(dropout_gpu, dropout_formula)
GPU_FORMULA(maxpool_forward_gpu, maxpool_forward)
GPU_FORMULA(maxpool_backward_gpu, maxpool_backward)
GPU_FORMULA(depthpool_forward_gpu, depthpool_forward)
GPU_FORMULA(depthpool_backward_gpu, depthpool_backward)
GPU_FORMULA(reorg_gpu, reorg_formula)
GPU_FORMULA(resample_finer_gpu, resample_finer)
GPU_FORMULA(resample_coarser_gpu, resample_coarser)
GPU_FORMULA(sum_gpu, sum_formula)
