// [dropout]
#include "layers/dropout.h"

#include <stdio.h>

#include "layers/lowering.h"
#include "layers/onnx.h"

static void parse(Layer *l, Section *s, Parser *)
{
    Dropout *dropout = LAYER_STATE(Dropout, l, s);
    if (!dropout) return;
    *dropout = {section_float(s, "probability", 0.2f, 0, 0.999f), l->index};
    l->in_place = true;
    if (section_flag(s, "dropblock", false) && s->strict)
        section_report(s, "dropblock", true, "not supported in training");
    section_ignore(s, "dropblock_size_abs dropblock_size_rel");
}

static Tensor drop(const Layer *l, Lowering *lw, Tensor in)
{
    static const Kernel KERNEL = {"dropout", formula_cpu<dropout_formula>, dropout_gpu, nullptr};
    Tensor out = lower_formula(lw, &KERNEL, l->state, sizeof(Dropout), in, flow_of(l, lw)->shape);
    lower_last_step(lw)->operands.in[1] = lw->pass;
    return out;
}

static void forward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw), *in = input_flow(l, lw, 0);
    if (!lw->training) return flow_append(lw, flow, in, 0, in->shape.c);
    drop(l, lw, flow_whole(lw, in));
    flow_yield(lw, flow);
}

static void backward(const Layer *l, Lowering *lw)
{
    flow_add_term(lw, input_flow(l, lw, 0), {drop(l, lw, flow_gradient(lw, flow_of(l, lw))), 0, false});
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%.0f%%", 100 * ((const Dropout *)l->state)->probability);
}

static OnnxValue to_onnx(const Layer *, const OnnxTensor *in, Onnx *)
{
    return in->value;
}

extern const LayerKind DROPOUT = {"dropout", nullptr, parse, layer_same_shape, forward, backward, describe, to_onnx};
