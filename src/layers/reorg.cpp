// [reorg] and [reorg3d]
#include <stdio.h>

#include "kernels/reorg.h"
#include "layers/lowering.h"
#include "layers/onnx.h"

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

static Tensor permute(const Layer *l, Lowering *lw, Tensor from, Shape to, bool inverse)
{
    static const Kernel KERNEL = {"reorg", formula_cpu<reorg_formula>, reorg_gpu, nullptr};
    const ReorgLayer *reorg = (const ReorgLayer *)l->state;
    int s = reorg->stride;
    Shape in = input_flow(l, lw, 0)->shape;
    Shape fine = reorg->reverse || l->kind == &REORG ? Shape{in.h * s, in.w * s, in.c / (s * s)} : in;
    Reorg args = {fine, s, reorg->reverse != inverse};
    return lower_formula(lw, &KERNEL, &args, sizeof args, from, to);
}

static void forward(const Layer *l, Lowering *lw)
{
    permute(l, lw, flow_whole(lw, input_flow(l, lw, 0)), flow_of(l, lw)->shape, false);
    flow_yield(lw, flow_of(l, lw));
}

static void backward(const Layer *l, Lowering *lw)
{
    Flow *in = input_flow(l, lw, 0);
    flow_add_gradient(lw, in, permute(l, lw, flow_gradient(lw, flow_of(l, lw)), in->shape, true));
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
    OnnxValue fine = onnx_reshape(g, in->value, {ONNX_BATCH, in->shape.c / (s * s), in->shape.h * s, in->shape.w * s});
    return onnx_reshape(g, onnx_node(g, "SpaceToDepth", {fine}, {block}), {ONNX_BATCH, l->out.c, l->out.h, l->out.w});
}

extern const LayerKind REORG = {"reorg", nullptr, parse, shape, forward, backward, describe, to_onnx};
extern const LayerKind REORG3D = {"reorg3d", nullptr, parse, shape, forward, backward, describe, to_onnx};
