// [upsample]: repeats each pixel, or with a negative stride adds up blocks of them.
#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "layers/onnx.h"
#include "layers/ops.h"

constexpr int MAX_FACTOR = 256;

struct Upsample {
    Resample resample;
    bool shrinks;
};

static void parse(Layer *l, Section *s, Parser *)
{
    Upsample *up = LAYER_STATE(Upsample, l, s);
    if (!up) return;
    int stride = section_int(s, "stride", 2, -MAX_FACTOR, MAX_FACTOR);
    if (stride == 0)
        section_fail(s, "stride", "use 1 to %d to enlarge, or -1 to -%d to shrink", MAX_FACTOR, MAX_FACTOR);
    *up = {{abs(stride), abs(stride), section_float(s, "scale", 1, -FLT_MAX, FLT_MAX)}, stride < 0};
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *)
{
    const Upsample *up = (const Upsample *)l->state;
    int factor = up->resample.factor;
    *out = up->shrinks ? Shape{in->h / factor, in->w / factor, in->c} : Shape{in->h * factor, in->w * factor, in->c};
    return true;
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    Node *node = node_of(l, builder);
    emit_resample(builder, ((const Upsample *)l->state)->resample, node_tensor(builder, input_node(l, builder, 0)),
                  node->shape);
    node_set_output(builder, node);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    Node *in = input_node(l, builder, 0);
    Tensor dx = emit_resample(builder, ((const Upsample *)l->state)->resample,
                              node_gradient(builder, node_of(l, builder)), in->shape);
    node_add_gradient(builder, in, dx);
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Upsample *up = (const Upsample *)l->state;
    snprintf(text, size, "%c %d", up->shrinks ? '/' : 'x', up->resample.factor);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    return onnx_resample(g, ((const Upsample *)l->state)->resample, *in, l->out);
}

extern const LayerKind UPSAMPLE = {"upsample", nullptr, parse, shape, forward, backward, describe, to_onnx};
