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

static void global_forward(const Layer *l, PlanBuilder *builder)
{
    emit_global_pool(builder, WEIGH_MEAN, node_tensor(builder, input_node(l, builder, 0)), builder->type);
    node_set_output(builder, node_of(l, builder));
}

static void global_backward(const Layer *l, PlanBuilder *builder)
{
    Node *in = input_node(l, builder, 0);
    avgpool_backward_node(builder, {{in->shape.h, in->shape.w, 1, 1, 0, 0}, WEIGH_MEAN}, in, node_of(l, builder));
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

static void forward(const Layer *l, PlanBuilder *builder)
{
    avgpool_forward_node(builder, {pooling_window((const Pooling *)l->state), WEIGH_MEAN}, input_node(l, builder, 0),
                         node_of(l, builder));
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    avgpool_backward_node(builder, {pooling_window((const Pooling *)l->state), WEIGH_MEAN}, input_node(l, builder, 0),
                          node_of(l, builder));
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
