#include "gpu/formula.cuh"
#include "train/update.h"

GPU_FORMULA(collect_gpu, collect_formula)
GPU_FORMULA(apply_plain_gpu, apply_plain_formula)
GPU_FORMULA(apply_ruled_gpu, apply_ruled_formula)
GPU_FORMULA(guard_gpu, guard_formula)
