#include "heads/head.h"

#include <stdio.h>
#include <string.h>

#include <algorithm>

#include "heads/class_tree.h"
#include "layers/ops.h"

int head_read_classes(Section *s)
{
    return section_int(s, "classes", 20, 1, MAX_CLASSES);
}

static void take_anchors(Section *s, const float *values, int count, Anchor anchors[MAX_ANCHORS])
{
    for (int i = 0; i < count; i++) (i % 2 ? anchors[i / 2].h : anchors[i / 2].w) = values[i];
    const float *wrong = std::find_if(values, values + count, [](float value) { return value <= 0; });
    if (wrong < values + count)
        section_report(s, "anchors", true, "value %d is %g; widths and heights must be positive",
                       (int)(wrong - values) + 1, *wrong);
}

// Darknet ships cspx-p7-mish_hp.cfg with a comma missing in "61,45 61,45". It drops blanks and takes 0.5 for the last
// value, and so weights for that cfg were trained with those anchors.
static void accept_shipped_anchors(Section *s)
{
    static const char AS_READ[] = "13,17,31,25,24,51,61,4561,45,48,102,119,96,97,189,97,189,217,184,171,384,324,451,"
                                  "324,451,545,357,616,618,800,800,0.5";
    Option *anchors = section_option(s, "anchors");
    if (!anchors || s->strict) return;
    const char *expected = AS_READ;
    for (const char *c = anchors->value; *c; c++)
        if (*c != ' ' && *c != *expected++) return;
    if (strcmp(expected, ",0.5") != 0) return;
    section_report(s, "anchors", false, "lacks a comma, as Darknet ships it, and is read as Darknet trains with it");
    anchors->value = AS_READ;
}

int head_read_anchors(Section *s, Anchor anchors[MAX_ANCHORS])
{
    accept_shipped_anchors(s);
    float *values;
    int stated = section_int(s, "num", 1, 1, MAX_ANCHORS), count = section_floats(s, "anchors", &values);
    for (int i = 0; i < MAX_ANCHORS; i++) anchors[i] = {0.5f, 0.5f};  // Darknet's, for those not given
    if (count > 2 * MAX_ANCHORS)
        section_report(s, "anchors", true, "%d values; the limit is %d pairs", count, MAX_ANCHORS);
    if (count == 0 || count > 2 * MAX_ANCHORS) return stated;
    take_anchors(s, values, count, anchors);
    if (count % 2) {
        section_report(s, "anchors", true,
                       "%d values, but each anchor is a pair of width and height, and num=%d (%s); is a comma missing?",
                       count, stated, section_place(s, "num").text);
        return stated;
    }
    if (stated != count / 2 && section_has(s, "num") && !section_invalid(s, "num"))
        section_report(s, "num", false, "`anchors` (%s) has %d pairs; using those", section_place(s, "anchors").text,
                       count / 2);
    return count / 2;
}

Head head_with_anchors(int classes, int anchors)
{
    LossTerm box = {"box", SUM_BOX_SQUARES, 1, false}, scores = {"score", SUM_OTHER_SQUARES, 1, false};
    HeadInput input = {anchors, PRED_CLASSES, 0, 0, 0};
    return {TASK_DETECT, classes, true, {}, 2, {box, scores}, {input}, NO_PARAM, anchors, nullptr};
}

void head_attach(Layer *l, Section *s, Parser *parser, Head *head)
{
    l->head = head;
    head->map = map_read(l, s, parser, head->classes);
    int needed = head->anchors * (head->classes + head->inputs[0].box_entries),
        channels = layer_input_shape(l, parser).c;
    if (channels == needed || channels == 0) return;
    for (const char *key : {"classes", "num", "anchors", "mask", "coords"})
        if (section_invalid(s, key)) return;
    char sum[96];
    snprintf(sum, sizeof sum, "%d %s x (%d classes + %d) = %d", head->anchors,
             section_option(s, "mask") ? "masks" : "anchors", head->classes, head->inputs[0].box_entries, needed);
    const Section *before = layer_input_section(l);
    if (before && section_option(before, "filters"))
        section_fail(before, "filters", "the [%s] after it needs %s; `classes` is from %s", s->name, sum,
                     section_place(s, "classes").text);
    else
        section_fail(s, nullptr, "gets %d channels, but needs %s; put a [convolutional] with filters=%d before it",
                     channels, sum, needed);
}

Grid head_grid(const Layer *l, const PlanBuilder *builder)
{
    return {l->head->classes, l->head->anchors, builder->preds, l->head->inputs[0].box_entries + l->head->classes};
}

void head_emit_loss(const Layer *l, PlanBuilder *builder, const Kernel *loss, const void *args, size_t args_bytes,
                    Tensor x)
{
    Tensor *gradient = SAVE_FOR_BACKWARD(Tensor, l, builder);
    if (!gradient) return;
    *gradient = plan_tensor(builder->plan, builder->images, node_of(l, builder)->shape, TYPE_F32);
    plan_clear(builder->plan, *gradient);
    Operands *o = &plan_step(builder->plan, loss, args, args_bytes)->operands;
    *o = {x.n,
          x.h,
          x.w,
          x.c,
          {x, builder->micro_batch, builder->scaler, builder->first_gt, builder->gt_boxes},
          {*gradient, next_loss_sums(builder)},
          {},
          {}};
    if (int map = l->head->map; map != NO_PARAM)
        o->in[HEAD_MAP] = tensor_channels(param_tensor(builder, map), 0, builder->layout->params[map].filters);
}

void head_forward(const Layer *l, PlanBuilder *builder, const HeadKernels *kernels, const void *args, size_t args_bytes,
                  int table)
{
    Node *node = node_of(l, builder);
    Tensor x = emit_reshape(builder, BY_PLANE, node_tensor_fp32(builder, input_node(l, builder, 0)), node->shape);
    Tensor values = table == NO_PARAM ? Tensor{} : param_tensor(builder, table);
    if (builder->training) {
        head_emit_loss(l, builder, &kernels->loss, args, args_bytes, x);
    } else {
        Step *step = plan_step(builder->plan, &kernels->decode, args, args_bytes);
        step->operands = {x.n, x.h, x.w, x.c, {x, builder->micro_batch}, {builder->candidates}, {}, {}};
    }
    last_step_of(builder)->operands.in[HEAD_TABLE] = values;
    builder->preds += x.h * x.w * l->head->anchors;

    // Hardly ever read, and then dropped from the plan.
    emit_elementwise(builder, &kernels->output, args, args_bytes, x, node->shape);
    last_step_of(builder)->operands.in[HEAD_TABLE] = values;
    node_set_output(builder, node);
}

Tensor head_gradient(const Layer *l, PlanBuilder *builder)
{
    return *(const Tensor *)node_of(l, builder)->saved;
}

// A head's gradient comes from its loss alone, whoever else reads its output.
void head_backward(const Layer *l, PlanBuilder *builder)
{
    Node *in = input_node(l, builder, 0);
    node_add_gradient(builder, in, emit_reshape(builder, BY_PLANE, head_gradient(l, builder), in->shape));
}

void head_describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%d anchors, %d classes", l->head->anchors, l->head->classes);
}

float head_loss_term(const Head *head, int term, const LossSums &sums)
{
    const LossTerm &t = head->terms[term];
    return t.mean && sums.assigned == 0 ? 0 : t.weight * sums.terms[t.sum] / (t.mean ? sums.assigned : 1);
}

float head_loss(const Head *head, const LossSums &sums)
{
    float loss = 0;
    for (int term = 0; term < head->term_count; term++) loss += head_loss_term(head, term, sums);
    return loss;
}
