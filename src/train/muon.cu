#include "gpu/elementwise.cuh"
#include "train/muon.h"

GPU_ELEMENTWISE(muon_gather_gpu, muon_gather_op)
GPU_ELEMENTWISE(muon_trace_gpu, muon_trace_op)
GPU_ELEMENTWISE(muon_normalize_gpu, muon_normalize_op)
GPU_ELEMENTWISE(muon_polynomial_gpu, muon_polynomial_op)
GPU_ELEMENTWISE(muon_scatter_gpu, muon_scatter_op)
