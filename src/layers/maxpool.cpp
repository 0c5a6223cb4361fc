// [maxpool]
#include <stdio.h>

#include "kernels/maxpool.h"
#include "layers/pooling.h"

static const Kernel POOL = {"maxpool", elementwise_cpu<maxpool_forward>, maxpool_forward_gpu, nullptr};
static const Kernel POOL_GRADIENT = {"maxpool gradient", elementwise_cpu<maxpool_backward>, maxpool_backward_gpu,
                                     nullptr};
static const Kernel DEPTH = {"depth maxpool", elementwise_cpu<depthpool_forward>, depthpool_forward_gpu, nullptr};
static const Kernel DEPTH_GRADIENT = {"depth maxpool gradient", elementwise_cpu<depthpool_backward>,
                                      depthpool_backward_gpu, nullptr};

struct Maxpool {
    Pooling pooling;
    Blur blur;
    int depth_channels;  // not 0: pools across channels instead, down to this many
};

struct Stage {
    Window window;
    Shape in;
    Tensor winners;
};

// No stages: the steps that wrote the input did the pooling.
struct MaxpoolSaved {
    Stage stages[2];
    int stage_count;
    Node *sharp;
};

static void parse(Layer *l, Section *s, Parser *parser)
{
    Maxpool *pool = LAYER_STATE(Maxpool, l, s);
    if (!pool) return;
    pool->pooling = pooling_read(s);
    int given = layer_input_shape(l, parser).c;
    int channels = section_int(s, "out_channels", 1, 1, given ? given : MAX_CHANNELS);
    pool->depth_channels = section_flag(s, "maxpool_depth", false) ? channels : 0;
    pool->blur = blur_read(s, &pool->pooling.stride_x, &pool->pooling.stride_y);
}

static bool sharp_shape(const Layer *l, Shape in, Shape *out, Error *err)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    *out = {in.h, in.w, pool->depth_channels};
    return pool->depth_channels || pooling_shape(l, &pool->pooling, in, out, err);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    return sharp_shape(l, *in, out, err) && blur_shape(l, &((const Maxpool *)l->state)->blur, out, err);
}

static bool halves(const Pooling *pool, Shape in)
{
    return pool->size == 2 && pool->stride_x == 2 && pool->stride_y == 2 && pool->padding < 2 && in.h % 2 == 0 &&
           in.w % 2 == 0;
}

static Tensor add_stage(PlanBuilder *builder, const Node *node, MaxpoolSaved *saved, Window window, Tensor in,
                        Shape out)
{
    Tensor winners = node->learns ? plan_tensor(builder->plan, builder->images, out, TYPE_BYTE) : Tensor{};
    Tensor result = emit_elementwise(builder, &POOL, &window, sizeof window, in, out);
    last_step_of(builder)->operands.out[0] = winners;
    saved->stages[saved->stage_count++] = {window, tensor_shape(in), winners};
    return result;
}

static void add_pooling(const Maxpool *pool, PlanBuilder *builder, Node *in, Node *node, MaxpoolSaved *saved)
{
    Window w = pooling_window(&pool->pooling);
    if (pool->depth_channels) {
        emit_elementwise(builder, &DEPTH, nullptr, 0, node_tensor(builder, in), node->shape);
    } else if (Tensor pooled = activation_tensor(builder, node->shape);
               halves(&pool->pooling, in->shape) && node_pool(builder, in, pooled)) {
        return node_set_tensor(builder, node, pooled);
    } else if (pool->pooling.size <= 3) {
        add_stage(builder, node, saved, w, node_tensor(builder, in), node->shape);
    } else {
        // Rows, then columns: 2 * size taps instead of size^2, and still the first maximum in row-major order.
        Tensor rows = add_stage(builder, node, saved, {1, w.size_x, 1, w.stride_x, 0, w.lead_x},
                                node_tensor(builder, in), {in->shape.h, node->shape.w, node->shape.c});
        add_stage(builder, node, saved, {w.size_y, 1, w.stride_y, 1, w.lead_y, 0}, rows, node->shape);
    }
    node_set_output(builder, node);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    Node *in = input_node(l, builder, 0);
    MaxpoolSaved *saved = SAVE_FOR_BACKWARD(MaxpoolSaved, l, builder);
    Shape sharp;
    if (!saved || !sharp_shape(l, in->shape, &sharp, builder->plan->err)) return;
    if (!(saved->sharp = blur_sharp_node(l, builder, &pool->blur, sharp))) return;
    add_pooling(pool, builder, in, saved->sharp, saved);
    blur_forward(l, builder, &pool->blur, saved->sharp);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    Node *in = input_node(l, builder, 0);
    const MaxpoolSaved *saved = (const MaxpoolSaved *)node_of(l, builder)->saved;
    blur_backward(l, builder, &pool->blur, saved->sharp);
    if (failed(builder->plan->err)) return;
    Tensor gradient = node_gradient(builder, saved->sharp);
    if (pool->depth_channels) {
        gradient = emit_elementwise(builder, &DEPTH_GRADIENT, nullptr, 0, gradient, in->shape);
        last_step_of(builder)->operands.in[1] = in->whole;
    }
    for (int i = saved->stage_count - 1; i >= 0; i--) {
        const Stage *stage = &saved->stages[i];
        gradient = emit_elementwise(builder, &POOL_GRADIENT, &stage->window, sizeof stage->window, gradient, stage->in);
        last_step_of(builder)->operands.in[1] = stage->winners;
    }
    // The steps that did the pooling read its gradient in their own type, and a head's is in fp32.
    Slice term = {gradient, 0, false};
    bool fused = !pool->depth_channels && saved->stage_count == 0;
    if (fused && gradient.type != builder->type)
        gradient = emit_sum(builder, &term, 1, saved->sharp->shape, builder->type);
    node_add_term(builder, in, {gradient, 0, fused});
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    if (pool->depth_channels)
        snprintf(text, size, "across channels");
    else
        pooling_describe(&pool->pooling, text, size);
    blur_describe(&pool->blur, text, size);
}

// A last round of channels that is incomplete is filled from the round before.
static OnnxValue depth_to_onnx(const OnnxTensor *in, Shape out, Onnx *g)
{
    int rounds = (int)ceil_div(in->shape.c, out.c), missing = rounds * out.c - in->shape.c;
    OnnxValue parts[2] = {in->value};
    if (missing) parts[1] = onnx_slice(g, in->value, ONNX_CHANNELS, in->shape.c - out.c, missing);
    OnnxValue x = onnx_concat(g, parts, missing ? 2 : 1, ONNX_CHANNELS);
    x = onnx_node(g, "ReduceMax", {onnx_reshape(g, x, {ONNX_BATCH, rounds, out.c, ONNX_REST})},
                  {onnx_with_ints("axes", {1}), onnx_with_int("keepdims", 0)});
    return onnx_reshape_image(g, x, *in, out);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    Shape sharp;
    if (!sharp_shape(l, in->shape, &sharp, g->err)) return nullptr;
    OnnxValue y = pool->depth_channels ? depth_to_onnx(in, sharp, g)
                                       : pooling_to_onnx(l, &pool->pooling, "MaxPool", in->value, g);
    return blur_to_onnx(l, &pool->blur, y, g);
}

extern const LayerKind MAXPOOL = {"maxpool", "max", parse, shape, forward, backward, describe, to_onnx};
