#include "gpu/formula.cuh"
#include "train/update.h"

GPU_FORMULA(collect_gpu, collect_formula)
GPU_FORMULA(apply_gpu, apply_formula)
GPU_FORMULA(guard_gpu, guard_formula)
