// [detection]: the head of YOLOv1.
#include "heads/anchor/detection.h"

#include <stdio.h>

#include "heads/head.h"

constexpr int MAX_CELLS_PER_SIDE = 1024;

struct DetectionLayer {
    Head head;
    FlatHead args;
    Shape shape;
    int inputs;
};

static void check_input(const Layer *l, Section *s, Shape shape, int given)
{
    if (given == 0 || given == shape_values(shape) || section_invalid(s, nullptr)) return;
    char sum[128];
    snprintf(sum, sizeof sum, "%d x %d cells x (%d classes + 5 x %d boxes) = %lld", shape.w, shape.h, l->head->classes,
             l->head->anchors, (long long)shape_values(shape));
    const Section *before = layer_input_section(l);
    if (before && section_option(before, "output"))
        section_fail(before, "output", "the [detection] after it needs %s; `classes` is from %s", sum,
                     section_place(s, "classes").text);
    else
        section_fail(s, nullptr, "gets %d values, but needs %s", given, sum);
}

static void parse(Layer *l, Section *s, Parser *parser)
{
    DetectionLayer *state = LAYER_STATE(DetectionLayer, l, s);
    if (!state) return;
    int classes = section_int(s, "classes", 1, 1, MAX_CLASSES), preds = section_int(s, "num", 1, 1, MAX_ANCHORS);
    int side = section_int(s, "side", 7, 1, MAX_CELLS_PER_SIDE);
    section_int(s, "coords", 4, 4, 4);
    FlatHead *d = &state->args;
    d->softmax = section_flag(s, "softmax", false);
    d->roots = section_flag(s, "sqrt", false);
    d->rescore = section_flag(s, "rescore", false);
    d->object_scale = section_float(s, "object_scale", 1, 0, FLT_MAX);
    d->noobject_scale = section_float(s, "noobject_scale", 1, 0, FLT_MAX);
    d->class_scale = section_float(s, "class_scale", 1, 0, FLT_MAX);
    d->coord_scale = section_float(s, "coord_scale", 1, 0, FLT_MAX);
    layer_refuse_in_training(s, "forced");

    Shape in = layer_input_shape(l, parser);
    state->shape = {side, side, classes + preds * PRED_CLASSES};
    state->head = head_with_anchors(classes, preds);
    state->head.inputs[0].class_groups = in.h * in.w == 1 ? side * side : 0;
    l->head = &state->head;
    state->inputs = layer_flat_input(l, s, parser, MAX_FLAT_VALUES);
    check_input(l, s, state->shape, state->inputs);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const DetectionLayer *state = (const DetectionLayer *)l->state;
    *out = state->shape;
    return layer_check_flat(l, *in, state->inputs, err);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    static const HeadKernels KERNELS = {
        {"detection output", elementwise_cpu<detection_output>, detection_output_gpu, nullptr},
        {"detection loss", head_loss_cpu<detection_loss>, detection_loss_gpu, nullptr},
        {"detection boxes", head_decode_cpu<detection_decode>, detection_decode_gpu, nullptr}};
    FlatHead args = ((const DetectionLayer *)l->state)->args;
    args.grid = head_grid(l, builder);
    head_forward(l, builder, &KERNELS, &args, sizeof args, NO_PARAM);
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%d boxes per cell, %d classes", l->head->anchors, l->head->classes);
}

extern const LayerKind DETECTION = {"detection", nullptr, parse, shape, forward, head_backward, describe};
