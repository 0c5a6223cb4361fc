// [shortcut]: the activation of the preceding layer plus others. A source with another number of channels adds to
// those that both have; one of another size meets the output at every r-th pixel of the finer grid.
// With `weights_type` the terms have learned factors (shortcut_weights.h).
#include <float.h>
#include <stdio.h>

#include "kernels/shortcut_weights.h"
#include "layers/epilogue.h"
#include "layers/onnx.h"
#include "layers/ops.h"

struct Shortcut {
    Epilogue epilogue;
    Blend blend;
    int weights;  // a parameter array, or NO_PARAM
};

struct ShortcutSaved {
    EpilogueSaved epilogue;
    Tensor factors;  // with weights: an image per term
    Tensor *terms;   // and the terms without them, in the layer's shape
};

static void read_weights(const Layer *l, Shortcut *shortcut, Section *s, Parser *parser)
{
    static const char *const TYPES[] = {"none", "per_channel", "per_feature", "per_layer"};
    static const char *const NORMS[] = {"none", "relu", "softmax", "avg_relu"};
    enum { NONE, PER_CHANNEL };
    int type = section_choice(s, "weights_type", TYPES, COUNT_OF(TYPES), NONE);
    int norm = section_choice(s, "weights_normalization", NORMS, COUNT_OF(NORMS), BLEND_PLAIN);
    int columns = type == PER_CHANNEL ? layer_input_shape(l, parser).c : 1;
    shortcut->blend = {norm > BLEND_SOFTMAX ? BLEND_RELU : (BlendNorm)norm, l->input_count, columns};
    shortcut->weights = type == NONE ? NO_PARAM
                                     : params_add_vector(parser->layout, PARAM_SCALES, l->index,
                                                         l->input_count * columns, s->arena, s->err);
}

static void parse(Layer *l, Section *s, Parser *parser)
{
    Shortcut *shortcut = LAYER_STATE(Shortcut, l, s);
    if (!shortcut) return;
    layer_read_inputs(l, s, parser, "from", true);
    shortcut->epilogue = epilogue_read(s, ACT_LINEAR);
    read_weights(l, shortcut, s, parser);
    const char *const factors[] = {"alpha", "beta"};
    for (const char *key : factors)
        if (section_float(s, key, 1, -FLT_MAX, FLT_MAX) != 1) section_fail(s, key, "only 1 is supported");
}

static bool same_size(Shape a, Shape b)
{
    return a.h == b.h && a.w == b.w;
}

static int size_ratio(int a, int b)
{
    return max_int(a, b) / min_int(a, b);
}

static Resample between(Shape a, Shape b)
{
    return {size_ratio(a.w, b.w), 1, 1};
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    *out = in[0];
    for (int i = 1; i < l->input_count; i++) {
        int ratio = size_ratio(in[0].w, in[i].w);
        if (same_size(in[0], in[i]) ||
            (ratio > 1 && ratio == size_ratio(in[0].h, in[i].h) && (in[0].w > in[i].w) == (in[0].h > in[i].h)))
            continue;
        return layer_fail(l, err, "adds layer %s (%d x %d) to layer %s (%d x %d), whose sizes are in no whole ratio",
                          layer_input_name(l, i), in[i].w, in[i].h, layer_input_name(l, 0), in[0].w, in[0].h);
    }
    return true;
}

static Tensor row_of(Tensor rows, int row)
{
    rows.n = 1;
    rows.offset += row * tensor_bytes(rows);
    return rows;
}

static void weigh_terms(const Shortcut *shortcut, PlanBuilder *builder, Shape shape, Slice *terms, ShortcutSaved *saved)
{
    static const Kernel FACTORS = {"shortcut factors", elementwise_cpu<blend_factors>, blend_factors_gpu, nullptr};
    const Blend *b = &shortcut->blend;
    saved->terms = ARENA_NEW(&builder->plan->memory, Tensor, b->terms, builder->plan->err);
    saved->factors = emit_into(builder, &FACTORS, b, sizeof *b, param_tensor(builder, shortcut->weights), {},
                               plan_tensor(builder->plan, b->terms, {1, 1, shape.c}, TYPE_F32));
    for (int i = 0; saved->terms && i < b->terms; i++) {
        saved->terms[i] =
            terms[i].tensor.c < shape.c ? emit_sum(builder, &terms[i], 1, shape, builder->type) : terms[i].tensor;
        terms[i].tensor =
            emit_product(builder, saved->terms[i], row_of(saved->factors, i), activation_tensor(builder, shape));
    }
}

static void learn_weights(const Shortcut *shortcut, PlanBuilder *builder, Tensor gradient, const ShortcutSaved *saved)
{
    static const Kernel LEARN = {"shortcut weight gradient", elementwise_cpu<blend_gradient>, blend_gradient_gpu,
                                 nullptr};
    const Blend *b = &shortcut->blend;
    Shape row = {1, 1, gradient.c};
    Tensor sums = plan_tensor(builder->plan, b->terms, row, TYPE_F32);
    for (int i = 0; i < b->terms; i++)
        emit_image_sum(builder, emit_factor_gradient(builder, gradient, saved->terms[i], row, TYPE_F32),
                       row_of(sums, i));
    emit_into(builder, &LEARN, b, sizeof *b, param_tensor(builder, shortcut->weights), sums,
              tensor_channels(param_gradient_tensor(builder, shortcut->weights), 0, b->terms * b->columns));
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Shortcut *shortcut = (const Shortcut *)l->state;
    ShortcutSaved *saved = SAVE_FOR_BACKWARD(ShortcutSaved, l, builder);
    if (!saved) return;
    Node *node = node_of(l, builder);
    Slice terms[MAX_INPUTS];
    for (int i = 0; i < l->input_count; i++) {
        Node *in = input_node(l, builder, i);
        Shape common = {node->shape.h, node->shape.w, min_int(in->shape.c, node->shape.c)};
        Tensor t = tensor_channels(node_tensor(builder, in), 0, common.c);
        terms[i] = {same_size(in->shape, common) ? t : emit_resample(builder, between(in->shape, common), t, common), 0,
                    false};
    }
    if (shortcut->weights != NO_PARAM) weigh_terms(shortcut, builder, node->shape, terms, saved);
    Tensor sum = emit_sum(builder, terms, l->input_count, node->shape, builder->type);
    epilogue_activate(&shortcut->epilogue, builder, node, sum, &saved->epilogue);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Shortcut *shortcut = (const Shortcut *)l->state;
    Node *node = node_of(l, builder);
    const ShortcutSaved *saved = (const ShortcutSaved *)node->saved;
    Tensor gradient = epilogue_activate_back(&shortcut->epilogue, builder, node, &saved->epilogue);
    if (saved->terms) learn_weights(shortcut, builder, gradient, saved);
    for (int i = 0; i < l->input_count; i++) {
        Node *in = input_node(l, builder, i);
        Shape common = {in->shape.h, in->shape.w, min_int(in->shape.c, node->shape.c)};
        Tensor t = gradient;
        if (saved->terms)
            t = emit_product(builder, t, row_of(saved->factors, i), activation_tensor(builder, node->shape));
        t = tensor_channels(t, 0, common.c);
        if (!same_size(common, node->shape)) t = emit_resample(builder, between(common, node->shape), t, common);
        node_add_gradient(builder, in, t);
    }
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%s", activation_name(((const Shortcut *)l->state)->epilogue.activation));
}

static OnnxValue onnx_weighted(const Shortcut *shortcut, OnnxValue x, int term, Onnx *g)
{
    const Blend &b = shortcut->blend;
    float *factors = shortcut->weights == NO_PARAM ? nullptr : ARENA_NEW(&g->arena, float, b.columns, g->err);
    if (!factors) return x;
    for (int i = 0; i < b.columns; i++) {
        BlendColumn column = blend_column(g->params + g->layout->params[shortcut->weights].offset, b, i);
        factors[i] = blend_u(b, column, term) / column.total;
    }
    return onnx_node(g, "Mul", {x, onnx_floats(g, factors, {b.columns, 1, 1})});
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const Shortcut *shortcut = (const Shortcut *)l->state;
    OnnxValue sum = onnx_weighted(shortcut, in[0].value, 0, g);
    for (int i = 1; i < l->input_count; i++) {
        OnnxValue term = same_size(in[i].shape, l->out) ? onnx_fit(g, in[i], l->out)
                                                        : onnx_resample(g, between(in[i].shape, l->out), in[i], l->out);
        sum = onnx_node(g, "Add", {sum, onnx_weighted(shortcut, term, i, g)});
    }
    return onnx_activation(g, sum, &shortcut->epilogue);
}

extern const LayerKind SHORTCUT = {"shortcut", nullptr, parse, shape, forward, backward, describe, to_onnx};
