// [region]: the head of YOLOv2.
#include "heads/anchor/region.h"

#include <float.h>

#include "heads/head.h"
#include "heads/head_onnx.h"

struct RegionLayer {
    Head head;
    Region region;
    int tree;  // a parameter array
};

static void parse(Layer *l, Section *s, Parser *parser)
{
    RegionLayer *state = LAYER_STATE(RegionLayer, l, s);
    if (!state) return;
    Region *r = &state->region;
    int classes = head_read_classes(s);
    state->head = head_with_anchors(classes, head_read_anchors(s, r->anchors));
    state->head.cell_anchors = r->anchors;
    state->tree = tree_read(l, s, parser, classes);
    section_int(s, "coords", 4, 4, 4);
    r->softmax = section_flag(s, "softmax", false) || state->tree != NO_PARAM;
    r->bias_match = section_flag(s, "bias_match", false);
    r->rescore = section_flag(s, "rescore", false);
    r->thresh = section_float(s, "thresh", 0.5f, 0, FLT_MAX);
    r->object_scale = section_float(s, "object_scale", 1, 0, FLT_MAX);
    r->noobject_scale = section_float(s, "noobject_scale", 1, 0, FLT_MAX);
    r->class_scale = section_float(s, "class_scale", 1, 0, FLT_MAX);
    r->coord_scale = section_float(s, "coord_scale", 1, 0, FLT_MAX);
    section_ignore(s, "absolute");
    layer_refuse_in_training(s, "focal_loss classfix");
    head_attach(l, s, parser, &state->head);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    static const HeadKernels KERNELS = {{"region output", elementwise_cpu<region_output>, region_output_gpu, nullptr},
                                        {"region loss", head_loss_cpu<region_loss>, region_loss_gpu, nullptr},
                                        {"region boxes", head_decode_cpu<region_decode>, region_decode_gpu, nullptr}};
    const RegionLayer *state = (const RegionLayer *)l->state;
    Region args = state->region;
    args.grid = head_grid(l, builder);
    args.mini_batch = builder->mini_batch;
    head_forward(l, builder, &KERNELS, &args, sizeof args, state->tree);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const RegionLayer *state = (const RegionLayer *)l->state;
    const Region *r = &state->region;
    if (state->tree != NO_PARAM) layer_fail(l, g->err, "a `tree` of classes cannot be exported to ONNX");
    OnnxValue preds = onnx_preds(g, l, in->value), classes = onnx_entries(g, preds, PRED_CLASSES, l->head->classes);
    Anchor anchors[MAX_ANCHORS] = {};
    OnnxGrid grid = onnx_anchor_grid(g, l, *in, anchors);
    for (int a = 0; a < l->head->anchors; a++)
        anchors[a] = {r->anchors[a].w * grid.cell.w, r->anchors[a].h * grid.cell.h};
    if (r->softmax) classes = onnx_node(g, "Softmax", {classes}, {onnx_with_int("axis", 2)});
    onnx_detections(
        g, grid,
        {onnx_node(g, "Sigmoid", {onnx_entries(g, preds, PRED_X, 2)}),
         onnx_node(g, "Exp", {onnx_entries(g, preds, PRED_W, 2)}),
         onnx_node(g, "Mul", {classes, onnx_node(g, "Sigmoid", {onnx_entries(g, preds, PRED_OBJECT, 1)})})});
    return nullptr;
}

extern const LayerKind REGION = {"region", nullptr,       parse,         layer_same_shape,
                                 forward,  head_backward, head_describe, to_onnx};
