#include "gpu/formula.cuh"
#include "image/effects.h"

GPU_FORMULA(paint_general_gpu, paint_general_formula)
GPU_FORMULA(blur_rows_gpu, blur_rows_formula)
GPU_FORMULA(retouch_gpu, retouch_formula)
