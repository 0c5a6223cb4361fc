#include "image/effects.h"

void plan_paint(Plan *plan, PaintNeeds needs, const PaintOperands *from, Tensor input)
{
    static const Kernel GENERAL = {"paint", formula_cpu<paint_general_formula>, paint_general_gpu, nullptr};
    static const Kernel BLUR_ROWS = {"blur rows", formula_cpu<blur_rows_formula>, blur_rows_gpu, nullptr};
    static const Kernel RETOUCH = {"blur and noise", formula_cpu<retouch_formula>, retouch_gpu, nullptr};
    Operands o = {input.n, input.h, input.w, 1, {from->pictures}, {}, {}, {}};
    auto add_step = [&](const Kernel *kernel, bool last) {
        o.out[0] = last ? input : plan_tensor_strided(plan, input.n, {input.h, input.w, input.c}, LANES / 2, TYPE_F32);
        plan_step(plan, kernel, nullptr, 0)->operands = o;
        return o.out[0];
    };
    bool retouched = needs.blur || needs.noise;
    o.in[EFFECT_CANVAS] = add_step(needs.general ? &GENERAL : &PAINT, !retouched);
    if (!retouched) return;
    if (needs.blur) o.in[EFFECT_ROWS] = add_step(&BLUR_ROWS, false);
    o.in[EFFECT_FIRST_TRUTH] = from->first_truth;
    o.in[EFFECT_TRUTHS] = from->truths;
    add_step(&RETOUCH, true);
}
