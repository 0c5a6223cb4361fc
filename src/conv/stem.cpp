#include "conv/stem.h"

const BatchnormKernels STEM_KERNELS = {{"stem sums", nullptr, stem_moments_gpu, nullptr},
                                       {"stem", nullptr, stem_activate_gpu, nullptr},
                                       {"stem gradient sums", nullptr, stem_gradient_sums_gpu, nullptr},
                                       {"stem weight gradient", nullptr, stem_weight_gradient_gpu, nullptr}};

bool stem_suits(const Hardware &hardware, const Convolution &v)
{
    return hardware.capability >= 80 && v.type != TYPE_F32 && v.groups == 1 && v.in_stride == STEM_CHANNELS &&
           (v.filters == 16 || v.filters == 32) && v.size == STEM_SIZE && v.border == 1 && v.dilation == 1 &&
           v.stride_x == v.stride_y && v.out_h % 2 == 0 && v.out_w % 2 == 0;
}

// That kernel's accumulators leave room for one block on each multiprocessor.
Tensor stem_shares(Plan *plan, const EpilogueArgs &args, const Convolution &v)
{
    int parts = clamp_int(plan->hardware.processors / args.groups, 1, args.parts);
    return plan_tensor(plan, args.groups * parts, {1, 1, v.filters * STEM_DEPTH}, TYPE_F32);
}
