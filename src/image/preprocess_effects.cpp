#include "image/preprocess_effects.h"

void plan_preprocess(Plan *plan, PreprocessNeeds needs, const PreprocessOperands *from, Tensor input)
{
    static const Kernel GENERAL = {"preprocess", elementwise_cpu<preprocess_general_op>, preprocess_general_gpu,
                                   nullptr};
    static const Kernel BLUR_ROWS = {"blur rows", elementwise_cpu<blur_rows_op>, blur_rows_gpu, nullptr};
    static const Kernel RETOUCH = {"blur and noise", elementwise_cpu<blur_and_noise_op>, blur_and_noise_gpu, nullptr};
    Operands o = {input.n, input.h, input.w, 1, {from->transforms}, {}, {}, {}};
    auto add_step = [&](const Kernel *kernel, bool last) {
        o.out[0] = last ? input : plan_tensor_strided(plan, input.n, {input.h, input.w, input.c}, LANES / 2, TYPE_F32);
        plan_step(plan, kernel, nullptr, 0)->operands = o;
        return o.out[0];
    };
    bool retouched = needs.blur || needs.noise;
    o.in[EFFECT_CANVAS] = add_step(needs.general ? &GENERAL : &PREPROCESS, !retouched);
    if (!retouched) return;
    if (needs.blur) o.in[EFFECT_ROWS] = add_step(&BLUR_ROWS, false);
    o.in[EFFECT_FIRST_GT] = from->first_gt;
    o.in[EFFECT_GT_BOXES] = from->gt_boxes;
    add_step(&RETOUCH, true);
}
