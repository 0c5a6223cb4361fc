// [softmax] and [cost]: the heads of a classifier. Each has a loss of its own, and their gradients add up.
#include "heads/classify/classify.h"

#include <stdio.h>

#include "heads/head.h"
#include "kernels/sum.h"
#include "layers/ops.h"

struct Classify {
    Head head;
    SoftmaxParts parts;
    float scale;
};

static Classify *attach(Layer *l, Section *s, const Parser *parser)
{
    Classify *state = LAYER_STATE(Classify, l, s);
    if (!state) return nullptr;
    int classes = layer_flat_input(l, s, parser, MAX_CLASSES);
    state->head = {TASK_CLASSIFY, classes, false, {}, 1, {{"cls", 0, 1, false}}, {}, NO_PARAM, 0, nullptr};
    Shape in = layer_input_shape(l, parser);
    state->head.inputs[0].class_groups = in.h * in.w == 1;
    state->scale = 1;
    l->head = &state->head;
    return state;
}

static void parse_softmax(Layer *l, Section *s, Parser *parser)
{
    Classify *state = attach(l, s, parser);
    if (!state) return;
    int groups = section_int(s, "groups", 1, 1, MAX_CLASSES);
    if (l->head->classes % groups) section_fail(s, "groups", "must divide the layer's %d inputs", l->head->classes);
    state->parts = {l->head->classes / groups, 1 / section_float(s, "temperature", 1, 1e-6f, FLT_MAX)};
    layer_refuse(s, "tree spatial noloss");
}

static void parse_cost(Layer *l, Section *s, Parser *parser)
{
    static const char *const TYPES[] = {"sse"};
    Classify *state = attach(l, s, parser);
    if (!state) return;
    section_choice(s, "type", TYPES, COUNT_OF(TYPES), 0);
    state->scale = section_float(s, "scale", 1, 0, FLT_MAX);
    layer_refuse_in_training(s, "ratio");
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    *out = {1, 1, l->head->classes};
    return layer_check_flat(l, *in, out->c, err);
}

static Tensor flat_input(const Layer *l, PlanBuilder *builder)
{
    return emit_reshape(builder, BY_PLANE, node_tensor_fp32(builder, input_node(l, builder, 0)),
                        node_of(l, builder)->shape);
}

// The step added last has made the scores.
static void yield_scores(const Layer *l, PlanBuilder *builder, bool logarithmic)
{
    static const Kernel LOSS = {"class loss", head_loss_cpu<class_loss>, class_loss_gpu, nullptr};
    node_set_output(builder, node_of(l, builder));
    Tensor scores = node_tensor_fp32(builder, node_of(l, builder));
    float smoothing = builder->label_smoothing;
    ClassLoss loss = {{scores.c, scores.c, 0, 1},
                      logarithmic,
                      ((const Classify *)l->state)->scale,
                      1 - smoothing,
                      smoothing / (float)max_int(scores.c - 1, 1)};
    if (builder->training)
        head_emit_loss(l, builder, &LOSS, &loss, sizeof loss, scores);
    else
        plan_keep(builder->plan, builder->scores = scores);
}

static void softmax_forward(const Layer *l, PlanBuilder *builder)
{
    static const Kernel TOTALS = {"softmax totals", elementwise_cpu<softmax_totals>, softmax_totals_gpu, nullptr};
    static const Kernel OUTPUT = {"softmax", elementwise_cpu<softmax_output>, softmax_output_gpu, nullptr};
    SoftmaxParts parts = ((const Classify *)l->state)->parts;
    Tensor x = flat_input(l, builder);
    Tensor totals = plan_tensor(builder->plan, x.n, {1, x.c / parts.length, SOFTMAX_TOTALS}, TYPE_F32);
    emit_into(builder, &TOTALS, &parts, sizeof parts, x, {}, totals);
    emit_into(builder, &OUTPUT, &parts, sizeof parts, x, totals,
              activation_tensor(builder, node_of(l, builder)->shape));
    yield_scores(l, builder, true);
}

static void cost_forward(const Layer *l, PlanBuilder *builder)
{
    plan_sum(builder->plan, {1, {{flat_input(l, builder), 0, false}}},
             activation_tensor(builder, node_of(l, builder)->shape));
    yield_scores(l, builder, false);
}

// As in Darknet, what later layers hand back passes a softmax unchanged.
static void backward(const Layer *l, PlanBuilder *builder)
{
    Node *node = node_of(l, builder), *in = input_node(l, builder, 0);
    node_add_gradient(builder, node, head_gradient(l, builder));
    if (node->term_count)
        node_add_gradient(builder, in, emit_reshape(builder, BY_PLANE, node_gradient(builder, node), in->shape));
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%d classes", l->head->classes);
}

extern const LayerKind SOFTMAX = {"softmax", "soft", parse_softmax, shape, softmax_forward, backward, describe};
extern const LayerKind COST = {"cost", nullptr, parse_cost, shape, cost_forward, backward, describe};
