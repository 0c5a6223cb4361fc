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
    state->head = head_plain(layer_flat_input(l, s, parser, MAX_CLASSES), 0);
    Shape in = layer_input_shape(l, parser);
    state->head.filters_per_class = in.h * in.w == 1;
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

static Tensor flat_input(const Layer *l, Lowering *lw)
{
    return lower_reshape(lw, BY_PLANE, flow_wide(lw, input_flow(l, lw, 0)), flow_of(l, lw)->shape);
}

// The step added last has made the scores.
static void yield_scores(const Layer *l, Lowering *lw, bool logarithmic)
{
    static const Kernel LOSS = {"class loss", head_loss_cpu<class_loss>, class_loss_gpu, nullptr};
    flow_yield(lw, flow_of(l, lw));
    Tensor scores = flow_wide(lw, flow_of(l, lw));
    float smoothing = lw->label_smoothing;
    ClassLoss loss = {{scores.c, scores.c, 0, 1},
                      logarithmic,
                      ((const Classify *)l->state)->scale,
                      1 - smoothing,
                      smoothing / (float)max_int(scores.c - 1, 1)};
    if (lw->training)
        head_lower_loss(l, lw, &LOSS, &loss, sizeof loss, scores);
    else
        plan_keep(lw->plan, lw->scores = scores);
}

static void softmax_forward(const Layer *l, Lowering *lw)
{
    static const Kernel TOTALS = {"softmax totals", formula_cpu<softmax_totals>, softmax_totals_gpu, nullptr};
    static const Kernel OUTPUT = {"softmax", formula_cpu<softmax_output>, softmax_output_gpu, nullptr};
    SoftmaxParts parts = ((const Classify *)l->state)->parts;
    Tensor x = flat_input(l, lw);
    Tensor totals = plan_tensor(lw->plan, x.n, {1, x.c / parts.length, SOFTMAX_TOTALS}, TYPE_F32);
    lower_into(lw, &TOTALS, &parts, sizeof parts, x, {}, totals);
    lower_into(lw, &OUTPUT, &parts, sizeof parts, x, totals, lower_tensor(lw, flow_of(l, lw)->shape));
    yield_scores(l, lw, true);
}

static void cost_forward(const Layer *l, Lowering *lw)
{
    plan_sum(lw->plan, {1, {{flat_input(l, lw), 0, false}}}, lower_tensor(lw, flow_of(l, lw)->shape));
    yield_scores(l, lw, false);
}

// As in Darknet, what later layers hand back passes a softmax unchanged.
static void backward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw), *in = input_flow(l, lw, 0);
    flow_add_gradient(lw, flow, head_gradient(l, lw));
    if (flow->term_count) flow_add_gradient(lw, in, lower_reshape(lw, BY_PLANE, flow_gradient(lw, flow), in->shape));
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%d classes", l->head->classes);
}

extern const LayerKind SOFTMAX = {"softmax", "soft", parse_softmax, shape, softmax_forward, backward, describe};
extern const LayerKind COST = {"cost", nullptr, parse_cost, shape, cost_forward, backward, describe};
