#include "layers/resample.h"

#include "layers/lowering.h"

Tensor lower_resample(Lowering *lw, Resample r, Tensor in, Shape shape)
{
    static const Kernel FINER = {"upsample", formula_cpu<resample_finer>, resample_finer_gpu, nullptr};
    static const Kernel COARSER = {"downsample", formula_cpu<resample_coarser>, resample_coarser_gpu, nullptr};
    return lower_formula(lw, shape.w > in.w ? &FINER : &COARSER, &r, sizeof r, in, shape);
}
