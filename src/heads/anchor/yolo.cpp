// [yolo]: the head of YOLOv3 and later. [Gaussian_yolo] also predicts how uncertain each box is.
#include "heads/anchor/yolo.h"

#include <algorithm>

#include "heads/anchor/gaussian.h"
#include "heads/anchor/yolo_exact_loss.h"
#include "heads/head.h"
#include "heads/head_onnx.h"

struct YoloLayer {
    Head head;
    Yolo yolo;
    int class_weights;  // a parameter array
};

static int read_anchor_mask(Section *s, Yolo *y)
{
    int *anchor_mask;
    int count = section_ints(s, "mask", &anchor_mask);
    if (count > MAX_ANCHORS) section_fail(s, "mask", "%d entries; the limit is %d", count, MAX_ANCHORS);
    int preds = count ? min_int(count, MAX_ANCHORS) : y->anchor_count;
    for (int i = 0; i < preds; i++) {
        int anchor = count ? anchor_mask[i] : i;
        y->anchor_mask[i] = (uint8_t)clamp_int(anchor, 0, MAX_ANCHORS - 1);
        if ((anchor >= 0 && anchor < y->anchor_count) || section_invalid(s, "anchors") || section_invalid(s, "mask"))
            continue;
        section_report(s, "mask", true, "there is no anchor %d: `anchors` (%s) has %d pairs, numbered from 0", anchor,
                       section_place(s, "anchors").text, y->anchor_count);
    }
    return preds;
}

static void read_loss(Section *s, Yolo *y)
{
    static const char *const MEASURES[] = {"iou", "giou", "diou", "ciou", "mse"};
    constexpr int MSE = IOU_CIOU + 1;
    int loss = section_choice(s, "iou_loss", MEASURES, COUNT_OF(MEASURES), MSE);
    y->mse = loss == MSE;
    y->iou_loss = y->mse ? IOU_PLAIN : (IouKind)loss;
    y->iou_thresh_kind = (IouKind)section_choice(s, "iou_thresh_kind", MEASURES, MSE, IOU_PLAIN);
    y->ignore_thresh = section_float(s, "ignore_thresh", 0.5f, 0, FLT_MAX);
    y->truth_thresh = section_float(s, "truth_thresh", 1, 0, FLT_MAX);
    y->iou_thresh = section_float(s, "iou_thresh", 1, -FLT_MAX, FLT_MAX);
    y->iou_normalizer = section_float(s, "iou_normalizer", 0.75f, 0, FLT_MAX);
    y->obj_normalizer = section_float(s, "obj_normalizer", 1, 0, FLT_MAX);
    y->cls_normalizer = section_float(s, "cls_normalizer", 1, 0, FLT_MAX);
    y->delta_normalizer = section_float(s, "delta_normalizer", 1, 0, FLT_MAX);
    y->max_delta = section_float(s, "max_delta", FLT_MAX, 0, FLT_MAX);
    y->label_smooth_eps = section_float(s, "label_smooth_eps", 0, 0, 1);
    y->objectness_smooth = section_flag(s, "objectness_smooth", false);
}

static void read_exact_loss(Section *s, Yolo *y)
{
    y->exact_loss = section_flag(s, "exact_loss", false);
    y->adjacent_cells = section_flag(s, "adjacent_cells", false);
    y->anchor_ratio = section_float(s, "anchor_ratio", 1, 1, FLT_MAX);
    if (!s->strict || section_invalid(s, nullptr)) return;
    const struct {
        bool wrong;
        const char *key, *text;
    } rules[] = {
        {y->exact_loss && y->mse, "exact_loss", "needs an `iou_loss` other than mse, such as iou_loss=ciou"},
        {y->exact_loss && y->focal_loss, "focal_loss", "is not part of exact_loss=1; remove one of the two"},
        {y->exact_loss && y->truth_thresh < 1, "truth_thresh", "is not part of exact_loss=1; use truth_thresh=1"},
        {!y->exact_loss && y->anchor_ratio > 1, "anchor_ratio", "needs exact_loss=1"},
        {!y->exact_loss && y->adjacent_cells, "adjacent_cells", "needs exact_loss=1"},
        {y->adjacent_cells && y->scale_x_y < 2, "adjacent_cells",
         "needs scale_x_y=2 or more, so that a box's centre can reach the middle of the next cell"},
    };
    for (const auto &rule : rules)
        if (rule.wrong) section_report(s, rule.key, true, "%s", rule.text);
}

// Has the input's biases start at an objectness of `objectness_prior`.
static void read_prior(const Layer *l, Section *s, const Parser *parser, Head *head)
{
    constexpr float NONE = 0.5f;
    float prior = section_float(s, "objectness_prior", NONE, 1e-9f, NONE);
    const Param *params = parser->layout->params;
    auto feeds = [=](const Param &p) { return p.layer == l->inputs[0] && p.role == PARAM_BIASES; };
    if (prior < NONE && s->strict && !failed(s->err) && std::none_of(params, params + parser->layout->count, feeds))
        section_fail(s, "objectness_prior", "needs a [convolutional] just before it, whose biases it sets");
    HeadInput *in = head->inputs;
    *in = {in->class_groups, in->box_entries, logf(prior / (1 - prior)), in->box_entries - 1,
           in->box_entries + head->classes};
}

static int read_class_weights(Layer *l, Section *s, Parser *parser, int classes, float limit)
{
    float *counts;
    int given = section_floats(s, "counters_per_class", &counts);
    if (given == 0 || section_invalid(s, "classes")) return NO_PARAM;
    if (given != classes || *std::min_element(counts, counts + given) < 0) {
        section_fail(s, "counters_per_class", "has %d values; give each of the %d classes its number of boxes", given,
                     classes);
        return NO_PARAM;
    }
    float largest = max_float(*std::max_element(counts, counts + given), 1);
    for (int c = 0; c < classes; c++) counts[c] = min_float(largest / max_float(counts[c], 1), limit);
    return params_add_constants(parser->layout, l->index, counts, classes, s->arena, s->err);
}

static NmsKind read_nms(Section *s)
{
    static const char *const KINDS[] = {"default", "greedynms", "diounms"};
    const float powers[] = {0, 0.6f, section_float(s, "beta_nms", 0.6f, FLT_MIN, FLT_MAX)};
    return {powers[section_choice(s, "nms_kind", KINDS, COUNT_OF(KINDS), 0)]};
}

// The keys of both kinds; null after an error.
static YoloLayer *read_keys(Layer *l, Section *s, Parser *parser, int box_entries)
{
    YoloLayer *state = LAYER_STATE(YoloLayer, l, s);
    if (!state) return nullptr;
    Yolo *y = &state->yolo;
    int classes = head_read_classes(s);
    y->anchor_count = head_read_anchors(s, y->anchors);
    int preds = read_anchor_mask(s, y);
    y->scale_x_y = section_float(s, "scale_x_y", 1, 0, FLT_MAX);
    read_loss(s, y);
    state->class_weights = read_class_weights(l, s, parser, classes, y->max_delta);
    state->head = head_with_anchors(classes, preds);
    state->head.nms = read_nms(s);
    state->head.inputs[0].box_entries = box_entries;
    read_prior(l, s, parser, &state->head);
    return state;
}

// Darknet trains such heads without a word, and they learn little.
static void check_trainable(const Layer *l, Section *s, const Yolo *y)
{
    if (!s->strict || failed(s->err)) return;
    if (!section_option(s, "anchors"))
        section_report(s, "anchors", true,
                       "has no `anchors`, so each is half a pixel wide; `detector calc_anchors` fits some");
    else if (std::all_of(y->anchors, y->anchors + y->anchor_count, [](Anchor a) { return a.w < 1 && a.h < 1; }))
        section_report(s, "anchors", true,
                       "all are under one pixel; if they are fractions, multiply them by width and height");

    const Section *before = layer_input_section(l);
    if (!before || !section_option(before, "filters")) return;
    const Option *given = section_option(before, "activation");
    const char *wanted = y->new_coords ? "logistic" : "linear";
    if (strcmp(given ? given->value : "logistic", wanted) != 0)
        section_fail(before, "activation", "the [%s] after it, with new_coords=%d, expects activation=%s", s->name,
                     y->new_coords, wanted);
}

static void parse(Layer *l, Section *s, Parser *parser)
{
    YoloLayer *state = read_keys(l, s, parser, PRED_CLASSES);
    if (!state) return;
    Yolo *y = &state->yolo;
    y->new_coords = section_flag(s, "new_coords", false);
    y->focal_loss = section_flag(s, "focal_loss", false);
    read_exact_loss(s, y);
    if (section_flag(s, "show_details", true) && !y->mse && !y->exact_loss) {
        state->head.terms[0] = {"box", SUM_BOX_LOSS, y->iou_normalizer, true};
        state->head.terms[1].weight = y->obj_normalizer;
    }
    section_ignore(s, "uc_normalizer beta1 track_history_size sim_thresh dets_for_track dets_for_show track_ciou_norm");
    layer_refuse(s, "embedding_layer");
    head_attach(l, s, parser, &state->head);
    check_trainable(l, s, y);
}

static void parse_gaussian(Layer *l, Section *s, Parser *parser)
{
    static const char *const POINTS[] = {"center"};
    YoloLayer *state = read_keys(l, s, parser, GAUSSIAN_BOX + 1);
    if (!state) return;
    state->yolo.uc_normalizer = section_float(s, "uc_normalizer", 1, 0, FLT_MAX);
    section_choice(s, "yolo_point", POINTS, COUNT_OF(POINTS), 0);
    section_ignore(s, "beta1");
    head_attach(l, s, parser, &state->head);
}

const Yolo *yolo_of(const Layer *l)
{
    return l->kind->parse == parse || l->kind->parse == parse_gaussian ? &((const YoloLayer *)l->state)->yolo : nullptr;
}

static void emit_head(const Layer *l, PlanBuilder *builder, const HeadKernels *kernels)
{
    const YoloLayer *state = (const YoloLayer *)l->state;
    Yolo args = state->yolo;
    args.grid = head_grid(l, builder);
    for (Anchor &anchor : args.anchors)
        anchor = {anchor.w / (float)builder->input.w, anchor.h / (float)builder->input.h};
    head_forward(l, builder, kernels, &args, sizeof args, state->class_weights);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    static const HeadKernels KERNELS = {{"yolo output", elementwise_cpu<yolo_output>, yolo_output_gpu, nullptr},
                                        {"yolo loss", head_loss_cpu<yolo_loss>, yolo_loss_gpu, nullptr},
                                        {"yolo boxes", head_decode_cpu<yolo_decode>, yolo_decode_gpu, nullptr}};
    static const HeadKernels EXACT = {KERNELS.output,
                                      {"exact yolo loss", head_loss_cpu<yolo_exact_loss>, yolo_exact_loss_gpu, nullptr},
                                      KERNELS.decode};
    emit_head(l, builder, yolo_of(l)->exact_loss ? &EXACT : &KERNELS);
}

static void forward_gaussian(const Layer *l, PlanBuilder *builder)
{
    static const HeadKernels KERNELS = {
        {"Gaussian output", elementwise_cpu<gaussian_output>, gaussian_output_gpu, nullptr},
        {"Gaussian loss", head_loss_cpu<gaussian_loss>, gaussian_loss_gpu, nullptr},
        {"Gaussian boxes", head_decode_cpu<gaussian_decode>, gaussian_decode_gpu, nullptr}};
    emit_head(l, builder, &KERNELS);
}

// The centre of `preds` is from 0 to 1, before scale_x_y.
static void add_detections(const Layer *l, OnnxTensor in, Onnx *g, OnnxPredictions preds)
{
    const Yolo *y = yolo_of(l);
    Anchor anchors[MAX_ANCHORS];
    for (int a = 0; a < l->head->anchors; a++) anchors[a] = y->anchors[y->anchor_mask[a]];
    preds.center = onnx_affine(g, preds.center, y->scale_x_y, (1 - y->scale_x_y) / 2);
    onnx_detections(g, onnx_anchor_grid(g, l, in, anchors), preds);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const Yolo *y = yolo_of(l);
    OnnxValue preds = onnx_preds(g, l, in->value), squashed = y->new_coords ? preds : onnx_node(g, "Sigmoid", {preds});
    OnnxValue size = onnx_entries(g, preds, PRED_W, 2);
    size = y->new_coords ? onnx_affine(g, onnx_node(g, "Mul", {size, size}), 4, 0) : onnx_node(g, "Exp", {size});
    OnnxValue scores = onnx_node(
        g, "Mul",
        {onnx_entries(g, squashed, PRED_CLASSES, l->head->classes), onnx_entries(g, squashed, PRED_OBJECT, 1)});
    add_detections(l, *in, g, {onnx_entries(g, squashed, PRED_X, 2), size, scores});
    return nullptr;
}

// An uncertainty follows each of x, y, w and h, and their mean lowers the score.
static OnnxValue gaussian_to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    OnnxValue preds = onnx_preds(g, l, in->value), squashed = onnx_node(g, "Sigmoid", {preds});
    auto pair = [=](OnnxValue from, int first) {
        const OnnxValue both[] = {onnx_entries(g, from, first, 1), onnx_entries(g, from, first + 2, 1)};
        return onnx_concat(g, both, 2, 2);
    };
    OnnxValue doubt = onnx_entries(g, squashed, 1, 1);
    for (int k = 3; k < GAUSSIAN_BOX; k += 2) doubt = onnx_node(g, "Add", {doubt, onnx_entries(g, squashed, k, 1)});
    OnnxValue certainty =
        onnx_node(g, "Mul", {onnx_entries(g, squashed, GAUSSIAN_BOX, 1), onnx_affine(g, doubt, -0.25f, 1)});
    OnnxValue scores = onnx_node(g, "Mul", {onnx_entries(g, squashed, GAUSSIAN_BOX + 1, l->head->classes), certainty});
    add_detections(l, *in, g, {pair(squashed, 0), onnx_node(g, "Exp", {pair(preds, 4)}), scores});
    return nullptr;
}

extern const LayerKind YOLO = {"yolo",  nullptr,       parse,         layer_same_shape,
                               forward, head_backward, head_describe, to_onnx};
extern const LayerKind GAUSSIAN_YOLO = {"Gaussian_yolo",  nullptr,       parse_gaussian, layer_same_shape,
                                        forward_gaussian, head_backward, head_describe,  gaussian_to_onnx};
