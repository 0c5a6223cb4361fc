// [anchor_free]: the head of YOLOv8, YOLO11 and YOLO26, over all levels at once.
#include "heads/anchor_free/anchor_free.h"

#include <stdio.h>
#include <stdlib.h>

#include <numeric>

#include "heads/anchor_free/loss_steps.h"
#include "heads/anchor_free/losses.h"
#include "heads/head_onnx.h"

constexpr int MAX_DETECTIONS = 300;

// At first a box reaches two cells each way, if its distances are plain, and a level of a square image of 640 pixels
// sees five objects in all.
constexpr float PRIOR_DISTANCE = 2, PRIOR_SIDE = 640, PRIOR_OBJECTS = 5;

struct AnchorFreeLayer {
    Head head;
    AnchorFree keys;
};

// Returns whether inference needs no NMS.
static bool read_sets(Section *s, AnchorFree *a)
{
    a->one2many = section_flag(s, "one2many", true);
    a->one2one = section_flag(s, "one2one", false);
    bool end2end = section_flag(s, "end2end", !a->one2many);
    if (!a->one2many && !a->one2one)
        section_fail(s, "one2many", "leaves the head without branches; remove it, or add one2one=1");
    else if (!(end2end ? a->one2one : a->one2many))
        section_fail(s, "end2end", "needs the branches of %s=1", end2end ? "one2one" : "one2many");
    a->detecting_set = end2end && a->one2many;
    return end2end;
}

static void count_levels(const Layer *l, Section *s, AnchorFree *a)
{
    int per_level = 2 * anchor_free_sets(a);
    if (l->input_count % per_level == 0 && l->input_count / per_level <= MAX_LEVELS)
        a->level_count = l->input_count / per_level;
    else
        section_fail(s, "from",
                     "gives the head %d branches; it takes 1 to %d levels, each with a box and a class branch%s",
                     l->input_count, MAX_LEVELS, per_level > 2 ? ", and then the same again for one2one=1" : "");
}

// A power of two; 0 if the sizes are not known, or after an error.
static int level_stride(const Layer *l, Section *s, const Parser *parser, int input)
{
    Shape image = parser->input, grid = parser->layers[l->inputs[input]].out;
    if (grid.w == 0) return 0;
    for (int stride = 1; stride <= MAX_SIDE; stride *= 2)
        if (ceil_div(image.w, stride) == grid.w && ceil_div(image.h, stride) == grid.h) return stride;
    section_fail(s, "from",
                 "layer %s has %d x %d cells, but a level must be the input's %d x %d pixels over a power of two",
                 layer_input_name(l, input), grid.w, grid.h, image.w, image.h);
    return 0;
}

static void check_branch(const Layer *l, Section *s, const Parser *parser, int input, int needed)
{
    const Layer *branch = &parser->layers[l->inputs[input]];
    if (branch->out.c && branch->out.c != needed)
        section_fail(s, "from", "layer %s has %d channels, but as a %s branch it needs %s = %d", branch->name,
                     branch->out.c, input % 2 ? "class" : "box", input % 2 ? "classes" : "4 x reg_max", needed);
    const Option *activation = section_option(branch->section, "activation");
    if (s->strict && section_option(branch->section, "filters") &&
        (!activation || strcmp(activation->value, "linear") != 0))
        section_fail(branch->section, "activation", "the [%s] that reads it expects activation=linear", s->name);
}

static void read_branches(const Layer *l, Section *s, const Parser *parser, AnchorFreeLayer *state)
{
    AnchorFree *a = &state->keys;
    int classes = state->head.classes;
    for (int level = 0; level < a->level_count; level++) {
        a->strides[level] = level_stride(l, s, parser, anchor_free_input(a, 0, level));
        float side = PRIOR_SIDE / (float)max_int(a->strides[level], 1);
        float class_bias = logf(PRIOR_OBJECTS / ((float)classes * side * side));
        for (int set = 0; set < anchor_free_sets(a); set++) {
            int box = anchor_free_input(a, set, level);
            check_branch(l, s, parser, box, SIDES * a->reg_max);
            check_branch(l, s, parser, box + 1, classes);
            state->head.inputs[box] = {0, 0, PRIOR_DISTANCE, 0, 1, false, set != a->detecting_set};
            state->head.inputs[box + 1] = {1, 0, class_bias, 0, 1, set == a->detecting_set, set != a->detecting_set};
        }
    }
}

static void parse(Layer *l, Section *s, Parser *parser)
{
    AnchorFreeLayer *state = LAYER_STATE(AnchorFreeLayer, l, s);
    if (!state) return;
    AnchorFree *a = &state->keys;
    Head *head = &state->head;
    head->task = TASK_DETECT;
    head->classes = section_int(s, "classes", 80, 1, MAX_CLASSES);
    head->needs_nms = !read_sets(s, a);
    head->max_detections = MAX_DETECTIONS;
    head->best_class_only = head->needs_nms;
    head->map = NO_PARAM;
    a->reg_max = section_int(s, "reg_max", DFL_BINS, 1, INT32_MAX);
    if (a->reg_max != 1 && a->reg_max != DFL_BINS)
        section_fail(s, "reg_max", "must be %d for distances in bins, or 1 for plain ones", DFL_BINS);
    a->gains = {section_float(s, "box_gain", 7.5f, 0, FLT_MAX), section_float(s, "cls_gain", 0.5f, 0, FLT_MAX),
                section_float(s, "dfl_gain", 1.5f, 0, FLT_MAX)};
    head->terms[head->term_count++] = {"box", SUM_BOX, 1, false};
    head->terms[head->term_count++] = {"cls", SUM_CLS, 1, false};
    head->terms[head->term_count++] = {a->reg_max > 1 ? "dfl" : "l1", SUM_DISTANCE, 1, false};
    l->head = head;

    if (!layer_read_inputs(l, s, parser, "from", false) || section_invalid(s, nullptr)) return;
    count_levels(l, s, a);
    read_branches(l, s, parser, state);
}

const AnchorFree *anchor_free_of(const Layer *l)
{
    return l->kind->parse == parse ? &((const AnchorFreeLayer *)l->state)->keys : nullptr;
}

// To any layer that reads it, the head is the first class branch that it decodes.
static int output_input(const AnchorFree *a)
{
    return a->level_count ? anchor_free_input(a, a->detecting_set, 0) + 1 : 0;
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const AnchorFree *a = anchor_free_of(l);
    for (int i = 0; a->level_count && i < l->input_count; i++) {
        int first = anchor_free_input(a, 0, i / 2 % a->level_count);
        if (in[i].w != in[first].w || in[i].h != in[first].h)
            return layer_fail(
                l, err, "layer %s (%d x %d) and layer %s (%d x %d) are branches of one level, but differ in size",
                layer_input_name(l, first), in[first].w, in[first].h, layer_input_name(l, i), in[i].w, in[i].h);
    }
    *out = in[output_input(a)];
    return true;
}

// The other set of branches has no reader, and so drops out of the plan.
static void emit_decoding(const Layer *l, const AnchorFree *a, PlanBuilder *builder)
{
    static const Kernel DECODE = {"anchor-free boxes", head_decode_cpu<anchor_free_decode>, anchor_free_decode_gpu,
                                  nullptr};
    for (int level = 0; level < a->level_count; level++) {
        int input = anchor_free_input(a, a->detecting_set, level);
        Tensor boxes = node_tensor(builder, input_node(l, builder, input));
        Tensor x = node_tensor(builder, input_node(l, builder, input + 1));
        LevelDecoding args = {
            {x.c, 1, builder->preds, x.c}, a->strides[level], (float)builder->input.w, (float)builder->input.h};
        Operands *o = &plan_step(builder->plan, &DECODE, &args, sizeof args)->operands;
        *o = {x.n, x.h, x.w, x.c, {x, builder->micro_batch}, {builder->candidates}, {}, {}};
        o->in[HEAD_BOXES] = boxes;
        builder->preds += x.h * x.w;
    }
}

struct BranchGradients {
    Tensor of_input[MAX_INPUTS];
};

static void forward(const Layer *l, PlanBuilder *builder)
{
    const AnchorFree *a = anchor_free_of(l);
    if (!builder->training)
        emit_decoding(l, a, builder);
    else if (BranchGradients *saved = SAVE_FOR_BACKWARD(BranchGradients, l, builder))
        emit_anchor_free_loss(l, a, builder, saved->of_input);
    node_append(builder, node_of(l, builder), input_node(l, builder, output_input(a)), 0, l->head->classes);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const BranchGradients *saved = (const BranchGradients *)node_of(l, builder)->saved;
    for (int i = 0; i < l->input_count; i++) node_add_gradient(builder, input_node(l, builder, i), saved->of_input[i]);
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%d levels, %d classes%s", anchor_free_of(l)->level_count, l->head->classes,
             l->head->needs_nms ? "" : ", end to end");
}

// [images][cells][left, top, right and bottom], in cells. A distance in bins is the mean of their distribution.
static OnnxValue onnx_distances(Onnx *g, OnnxValue branch, int reg_max)
{
    OnnxValue cells = onnx_transpose(g, branch, {0, 2, 3, 1});
    if (reg_max == 1) return onnx_reshape(g, cells, {ONNX_BATCH, ONNX_REST, SIDES});
    float bins[DFL_BINS];
    std::iota(bins, bins + DFL_BINS, 0.0f);
    OnnxValue logits = onnx_reshape(g, cells, {ONNX_BATCH, ONNX_REST, DFL_BINS});
    OnnxValue shares = onnx_node(g, "Softmax", {logits}, {onnx_with_int("axis", 2)});
    OnnxValue means = onnx_node(g, "MatMul", {shares, onnx_floats(g, bins, {DFL_BINS, 1})});
    return onnx_reshape(g, means, {ONNX_BATCH, ONNX_REST, SIDES});
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const AnchorFree *head = anchor_free_of(l);
    for (int level = 0; level < head->level_count; level++) {
        const OnnxTensor *branches = in + anchor_free_input(head, head->detecting_set, level);
        OnnxValue sides = onnx_distances(g, branches[0].value, head->reg_max);
        OnnxValue near = onnx_entries(g, sides, 0, 2), far = onnx_entries(g, sides, 2, 2);
        OnnxValue logits = onnx_reshape(g, branches[1].value, {ONNX_BATCH, l->head->classes, ONNX_REST});
        Anchor cell = {(float)head->strides[level], (float)head->strides[level]};
        onnx_detections(g, {branches[1], cell, &cell, 1},
                        {onnx_affine(g, onnx_node(g, "Sub", {far, near}), 0.5f, 0.5f), onnx_node(g, "Add", {near, far}),
                         onnx_node(g, "Sigmoid", {logits}), true});
    }
    return nullptr;
}

extern const LayerKind ANCHOR_FREE = {"anchor_free", nullptr, parse, shape, forward, backward, describe, to_onnx};
