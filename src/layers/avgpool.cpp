// [avgpool]: the mean of each plane. [local_avgpool]: the mean of each of a maxpool's windows.
#include "layers/pooling.h"

// It has no keys.
static void global_parse(Layer *, Section *, Parser *)
{
}

static bool global_shape(const Layer *, const Shape *in, Shape *out, Error *)
{
    *out = {1, 1, in->c};
    return true;
}

static void global_forward(const Layer *l, Lowering *lw)
{
    lower_planes(lw, WEIGH_MEAN, flow_whole(lw, input_flow(l, lw, 0)), lw->type);
    flow_yield(lw, flow_of(l, lw));
}

static void global_backward(const Layer *l, Lowering *lw)
{
    Flow *in = input_flow(l, lw, 0);
    average_flow_back(lw, {{in->shape.h, in->shape.w, 1, 1, 0, 0}, WEIGH_MEAN}, in, flow_of(l, lw));
}

static OnnxValue global_to_onnx(const Layer *, const OnnxTensor *in, Onnx *g)
{
    return onnx_node(g, "GlobalAveragePool", {in->value});
}

extern const LayerKind AVGPOOL = {"avgpool",      "avg",           global_parse, global_shape,
                                  global_forward, global_backward, nullptr,      global_to_onnx};

static void parse(Layer *l, Section *s, Parser *)
{
    if (Pooling *pooling = LAYER_STATE(Pooling, l, s)) *pooling = pooling_read(s);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    return pooling_shape(l, (const Pooling *)l->state, *in, out, err);
}

static void forward(const Layer *l, Lowering *lw)
{
    average_flow(lw, {pooling_window((const Pooling *)l->state), WEIGH_MEAN}, input_flow(l, lw, 0), flow_of(l, lw));
}

static void backward(const Layer *l, Lowering *lw)
{
    average_flow_back(lw, {pooling_window((const Pooling *)l->state), WEIGH_MEAN}, input_flow(l, lw, 0),
                      flow_of(l, lw));
}

static void describe(const Layer *l, char *text, size_t size)
{
    pooling_describe((const Pooling *)l->state, text, size);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    return pooling_to_onnx(l, (const Pooling *)l->state, "AveragePool", in->value, g);
}

extern const LayerKind LOCAL_AVGPOOL = {"local_avgpool", "local_avg", parse,    shape,
                                        forward,         backward,    describe, to_onnx};
