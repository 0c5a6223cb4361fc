// [attention]: multi-head self-attention between the pixels of an image. The input has, head by head, the channels of
// the queries q, the keys k and the values v. The output has, head by head,
//
//     z = p v,    p = softmax(q k' / sqrt(key_channels)),
//
// and with `append_values` then v again. The products read and write those channels where they lie. p has a value for
// each pair of pixels, so it is made for some queries at a time, and the backward pass makes it again.
#include "layers/attention.h"

#include <stdio.h>

#include "conv/matmul.h"
#include "kernels/softmax.h"
#include "layers/onnx.h"
#include "layers/plan_builder.h"

static void parse(Layer *l, Section *s, Parser *parser)
{
    Attention *a = LAYER_STATE(Attention, l, s);
    if (!a) return;
    a->heads = section_int(s, "heads", 1, 1, MAX_ATTENTION_HEADS);
    int third = layer_input_shape(l, parser).c / a->heads / 3;
    a->key_channels = section_int(s, "key_channels", max_int(third, 1), 1, MAX_CHANNELS);
    a->append_values = section_flag(s, "append_values", false);
}

// Per head.
static int value_channels(const Attention *a, int input_channels)
{
    return input_channels / a->heads - 2 * a->key_channels;
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const Attention *a = (const Attention *)l->state;
    if (in->c % a->heads) return layer_fail(l, err, "heads=%d does not divide its %d input channels", a->heads, in->c);
    if (value_channels(a, in->c) < 1)
        return layer_fail(l, err, "a head has %d channels, and key_channels=%d leaves none of them for the values",
                          in->c / a->heads, a->key_channels);
    *out = {in->h, in->w, (a->append_values ? 2 : 1) * a->heads * value_channels(a, in->c)};
    return true;
}

static float score_scale(const Attention *a)
{
    return 1 / sqrtf((float)a->key_channels);
}

// One head's matrices, for some queries and all keys.
struct HeadMatrices {
    Matrices q, k, v, z;
};

// Of the input and the output, or of their gradients.
static HeadMatrices head_matrices(const Attention *a, Tensor qkv, Tensor z, int head, int first_query, int queries)
{
    int keys = a->key_channels, values = value_channels(a, qkv.c), first = head * (qkv.c / a->heads);
    return {matrix_rows(matrices_of(tensor_channels(qkv, first, keys)), first_query, queries),
            matrices_of(tensor_channels(qkv, first + keys, keys)),
            matrices_of(tensor_channels(qkv, first + 2 * keys, values)),
            matrix_rows(matrices_of(tensor_channels(z, head * values, values)), first_query, queries)};
}

// Calls visit(head, first query, queries). The bound on the chunks keeps the plan short.
template <typename Visit>
static void for_each_chunk(const Attention *a, const PlanBuilder *builder, Shape shape, Visit visit)
{
    constexpr int64_t MAX_SCORES = 1 << 24, MAX_CHUNKS = 128;
    int pixels = shape.h * shape.w;
    int chunks = clamp_int(ceil_div((int64_t)builder->images * pixels, max_int(MAX_SCORES / pixels, 1)), 1, MAX_CHUNKS);
    int queries = (int)round_up(ceil_div(pixels, chunks), LANES);
    for (int head = 0; head < a->heads && !builder->plan->oversized; head++)
        for (int first = 0; first < pixels; first += queries) visit(head, first, min_int(queries, pixels - first));
}

static Matrices emit_softmax(const Attention *a, PlanBuilder *builder, const Kernel *kernel, Tensor scores, Tensor p)
{
    float scale = score_scale(a);
    Step *step = plan_step(builder->plan, kernel, &scale, sizeof scale);
    Tensor result = activation_tensor(builder, tensor_shape(scores));
    step->operands = {result.n, result.h, result.w, result.c, {scores, p}, {result}, {}, {}};
    return matrices_of(result);
}

static Matrices emit_probabilities(const Attention *a, PlanBuilder *builder, const HeadMatrices &m)
{
    static const Kernel SOFTMAX = {"attention softmax", rows_cpu<softmax_row<OneThread>>, softmax_rows_gpu, nullptr};
    return emit_softmax(a, builder, &SOFTMAX, plan_matmul(builder->plan, m.q, matrix_transposed(m.k)), {});
}

static Tensor zeros(PlanBuilder *builder, Shape shape, Type type)
{
    Tensor t = plan_tensor(builder->plan, builder->images, shape, type);
    plan_clear(builder->plan, t);
    return t;
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Attention *a = (const Attention *)l->state;
    Node *in = input_node(l, builder, 0), *node = node_of(l, builder);
    int values = value_channels(a, in->shape.c);
    Node *attended = node_inner(builder, node, {in->shape.h, in->shape.w, a->heads * values});
    if (!attended) return;
    node->saved = attended;
    Tensor qkv = node_tensor(builder, in), z = zeros(builder, attended->shape, builder->type);
    for_each_chunk(a, builder, in->shape, [&](int head, int first, int queries) {
        HeadMatrices m = head_matrices(a, qkv, z, head, first, queries);
        plan_matmul_add(builder->plan, emit_probabilities(a, builder, m), m.v, m.z);
    });
    node_set_tensor(builder, attended, z);
    node_append(builder, node, attended, 0, z.c);
    for (int head = 0; a->append_values && head < a->heads; head++)
        node_append(builder, node, in, (head + 1) * (in->shape.c / a->heads) - values, values);
}

// The gradients of k and v are sums over the chunks, and so are kept in fp32.
static Tensor input_gradient(const Attention *a, PlanBuilder *builder, Tensor qkv, Tensor dz)
{
    static const Kernel SOFTMAX_GRADIENT = {"attention softmax gradient", rows_cpu<softmax_gradient_row<OneThread>>,
                                            softmax_gradient_rows_gpu, nullptr};
    Plan *plan = builder->plan;
    Tensor dqkv = zeros(builder, tensor_shape(qkv), TYPE_F32);
    for_each_chunk(a, builder, tensor_shape(qkv), [&](int head, int first, int queries) {
        HeadMatrices m = head_matrices(a, qkv, dz, head, first, queries);
        HeadMatrices d = head_matrices(a, dqkv, dz, head, first, queries);
        Matrices p = emit_probabilities(a, builder, m);
        plan_matmul_add(plan, matrix_transposed(p), d.z, d.v);
        Tensor dp = plan_matmul(plan, d.z, matrix_transposed(m.v));
        Matrices dscores = emit_softmax(a, builder, &SOFTMAX_GRADIENT, dp, p.tensor);
        plan_matmul_add(plan, dscores, m.k, d.q);
        plan_matmul_add(plan, matrix_transposed(dscores), m.q, d.k);
    });
    return dqkv;
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Attention *a = (const Attention *)l->state;
    Node *in = input_node(l, builder, 0), *node = node_of(l, builder), *attended = (Node *)node->saved;
    int values = value_channels(a, in->shape.c), channels = attended->shape.c;
    for (int head = 0; a->append_values && head < a->heads; head++)
        node_route_gradient(builder, in, (head + 1) * (in->shape.c / a->heads) - values, node, channels + head * values,
                            values);
    node_route_gradient(builder, attended, 0, node, 0, channels);
    if (attended->term_count == 0) return;

    // The factors of a product have one type, and a head's gradient is in fp32.
    Slice dz = {node_gradient(builder, attended), 0, false};
    if (dz.tensor.type != builder->type) dz.tensor = emit_sum(builder, &dz, 1, attended->shape, builder->type);
    node_add_gradient(builder, in, input_gradient(a, builder, in->whole, dz.tensor));
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Attention *a = (const Attention *)l->state;
    snprintf(text, size, "%d head%s", a->heads, a->heads == 1 ? "" : "s");
}

// With pixels as the last axis, z' = v' p'.
static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    constexpr int HEAD_CHANNELS = 2, PIXELS = 3;
    const Attention *a = (const Attention *)l->state;
    int keys = a->key_channels, values = value_channels(a, in->shape.c);
    auto transposed = [&](OnnxValue x) { return onnx_transpose(g, x, {0, 1, 3, 2}); };
    auto as_image = [&](OnnxValue x) {
        return onnx_reshape_image(g, x, *in, {in->shape.h, in->shape.w, a->heads * values});
    };
    OnnxValue qkv = onnx_reshape(g, in->value, {ONNX_BATCH, a->heads, 2 * keys + values, ONNX_REST});
    OnnxValue q = onnx_affine(g, onnx_slice(g, qkv, HEAD_CHANNELS, 0, keys), score_scale(a), 0);
    OnnxValue k = onnx_slice(g, qkv, HEAD_CHANNELS, keys, keys),
              v = onnx_slice(g, qkv, HEAD_CHANNELS, 2 * keys, values);
    OnnxValue scores = onnx_node(g, "MatMul", {transposed(q), k});
    OnnxValue p = onnx_node(g, "Softmax", {scores}, {onnx_with_int("axis", PIXELS)});
    OnnxValue parts[] = {as_image(onnx_node(g, "MatMul", {v, transposed(p)})), nullptr};
    if (a->append_values) parts[1] = as_image(v);
    return onnx_concat(g, parts, a->append_values ? 2 : 1, ONNX_CHANNELS);
}

extern const LayerKind ATTENTION = {"attention", nullptr, parse, shape, forward, backward, describe, to_onnx};
