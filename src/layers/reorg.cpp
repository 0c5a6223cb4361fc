// [reorg] and [reorg3d]
#include <stdio.h>

#include "kernels/reorg.h"
#include "layers/onnx.h"
#include "layers/plan_builder.h"

extern const LayerKind REORG;

struct ReorgLayer {
    int stride;
    bool reverse;  // channels become pixels
};

static void parse(Layer *l, Section *s, Parser *)
{
    if (ReorgLayer *reorg = LAYER_STATE(ReorgLayer, l, s))
        *reorg = {section_int(s, "stride", 1, 1, 32), section_flag(s, "reverse", false)};
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const ReorgLayer *reorg = (const ReorgLayer *)l->state;
    int s = reorg->stride;
    if ((reorg->reverse || l->kind == &REORG) && in->c % (s * s))
        return layer_fail(l, err, "stride=%d needs a multiple of %d channels, not %d", s, s * s, in->c);
    if (!reorg->reverse && (in->h % s || in->w % s))
        return layer_fail(l, err, "stride=%d does not divide its %d x %d input", s, in->w, in->h);
    *out = reorg->reverse ? Shape{in->h * s, in->w * s, in->c / (s * s)} : Shape{in->h / s, in->w / s, in->c * s * s};
    return true;
}

static Tensor permute(const Layer *l, PlanBuilder *builder, Tensor from, Shape to, bool inverse)
{
    static const Kernel KERNEL = {"reorg", elementwise_cpu<reorg_op>, reorg_gpu, nullptr};
    const ReorgLayer *reorg = (const ReorgLayer *)l->state;
    int s = reorg->stride;
    Shape in = input_node(l, builder, 0)->shape;
    Shape fine = reorg->reverse || l->kind == &REORG ? Shape{in.h * s, in.w * s, in.c / (s * s)} : in;
    Reorg args = {fine, s, reorg->reverse != inverse};
    return emit_elementwise(builder, &KERNEL, &args, sizeof args, from, to);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    permute(l, builder, node_tensor(builder, input_node(l, builder, 0)), node_of(l, builder)->shape, false);
    node_set_output(builder, node_of(l, builder));
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    Node *in = input_node(l, builder, 0);
    node_add_gradient(builder, in, permute(l, builder, node_gradient(builder, node_of(l, builder)), in->shape, true));
}

static void describe(const Layer *l, char *text, size_t size)
{
    const ReorgLayer *reorg = (const ReorgLayer *)l->state;
    snprintf(text, size, "%c %d", reorg->reverse ? 'x' : '/', reorg->stride);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const ReorgLayer *reorg = (const ReorgLayer *)l->state;
    int s = reorg->stride;
    OnnxAttribute block = onnx_with_int("blocksize", s);
    if (reorg->reverse) return onnx_node(g, "DepthToSpace", {in->value}, {block});
    if (l->kind != &REORG) return onnx_node(g, "SpaceToDepth", {in->value}, {block});
    OnnxValue fine = onnx_reshape_image(g, in->value, *in, {in->shape.h * s, in->shape.w * s, in->shape.c / (s * s)});
    return onnx_reshape_image(g, onnx_node(g, "SpaceToDepth", {fine}, {block}), *in, l->out);
}

extern const LayerKind REORG = {"reorg", nullptr, parse, shape, forward, backward, describe, to_onnx};
extern const LayerKind REORG3D = {"reorg3d", nullptr, parse, shape, forward, backward, describe, to_onnx};
