// [convolutional]: a convolution, then batch norm or a bias, then the activation.
#include "layers/convolutional.h"

#include <stdio.h>

#include <algorithm>

#include "conv/conv.h"
#include "conv/fused_cpu.h"
#include "conv/pointwise.h"
#include "conv/small_batch.h"
#include "conv/space_to_depth.h"

Conv conv_pointwise(int filters, int groups, Epilogue epilogue)
{
    return {filters, groups, 1, 1, 1, 0, 1, false, NO_PARAM, 0, epilogue, {}};
}

Param *conv_declare_weights(Conv *conv, const Layer *l, Section *s, Parser *parser, int channels)
{
    conv->stored_channels = conv->groups > 1  ? channels / conv->groups
                            : l->input_stride ? l->input_stride
                                              : padded(channels);
    int taps = conv->size * conv->size;
    Param p = param_packed(PARAM_WEIGHTS, l->index, conv->filters, channels / conv->groups, taps);
    p.size = (size_t)padded(conv->filters) * taps * conv->stored_channels;
    if (p.size > INT32_MAX) {
        section_fail(s, "filters", "the layer would have %zu weights; the limit is %d", p.size, INT32_MAX);
        return nullptr;
    }
    p.filter_stride = conv->depthwise ? 1 : taps * conv->stored_channels;
    p.tap_stride = conv->depthwise ? padded(conv->filters) : conv->stored_channels;
    conv->weights = params_add(parser->layout, p, s->arena, s->err);
    return conv->weights == NO_PARAM ? nullptr : &parser->layout->params[conv->weights];
}

static void declare_params(Layer *l, Conv *conv, Section *s, Parser *parser, int channels, bool normalize)
{
    epilogue_declare_biases(&conv->epilogue, l, s, parser, conv->filters);
    if (normalize) epilogue_declare_batchnorm(&conv->epilogue, l, s, parser, conv->filters);

    // Padding an image's three channels to LANES would more than double the first layer's work. A layer that borrows
    // these weights would get its input padded all the same, and a block may read the image twice.
    auto borrows = [](const Section &later) { return section_option(&later, "share_index") != nullptr; };
    if (l->index == 0 && !l->in_block && conv->groups == 1 && channels <= LANES / 2 &&
        std::none_of(s + 1, s + 1 + s->later_count, borrows))
        l->input_stride = LANES / 2;
    bool flipped = section_flag(s, "flipped", false);
    if (Param *weights = conv_declare_weights(conv, l, s, parser, channels)) {
        weights->flipped = flipped;
        weights->hidden = normalize && conv->groups == 1 && channels > LANES / 2;
    }
}

static void borrow_params(Layer *l, Conv *conv, Section *s, Parser *parser, int channels, bool normalize)
{
    section_ignore(s, "flipped");
    const Layer *lender = layer_read_earlier(l, s, parser, "share_index");
    if (lender && lender->kind && lender->kind != l->kind)
        section_fail(s, "share_index", "layer %d is a [%s], not a [convolutional]", lender->number,
                     lender->kind->section);
    if (!lender || lender->kind != l->kind || failed(s->err)) return;

    const Conv *own = (const Conv *)lender->state;
    const int asked[] = {conv->filters, conv->size, conv->groups, normalize, channels};
    const int given[] = {own->filters, own->size, own->groups, own->epilogue.scales != NO_PARAM,
                         layer_input_shape(lender, parser).c};
    const char *const names[] = {"filters", "size", "groups", "batch_normalize", "the number of input channels"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (asked[i] != given[i])
            section_fail(s, "share_index", "%s is %d here, but %d in layer %d (line %d); they must be the same",
                         names[i], asked[i], given[i], lender->number, lender->source->line);

    l->lender = lender->lender ? lender->lender : lender;
    conv->weights = own->weights;
    conv->stored_channels = own->stored_channels;
    Activation activation = conv->epilogue.activation;
    conv->epilogue = own->epilogue;
    conv->epilogue.activation = activation;
    for (int i = 0; i < parser->layout->count; i++)
        parser->layout->params[i].shared |= parser->layout->params[i].layer == l->lender->index;
}

static void parse(Layer *l, Section *s, Parser *parser)
{
    Conv *conv = LAYER_STATE(Conv, l, s);
    if (!conv) return;
    conv->filters = section_int(s, "filters", 1, 1, MAX_CHANNELS);
    conv->groups = section_int(s, "groups", 1, 1, MAX_CHANNELS);
    conv->size = section_int(s, "size", 1, 1, MAX_KERNEL_SIDE);
    int stride = section_int(s, "stride", 1, 1, MAX_KERNEL_SIDE);
    conv->stride_x = section_int(s, "stride_x", stride, 1, MAX_KERNEL_SIDE);
    conv->stride_y = section_int(s, "stride_y", stride, 1, MAX_KERNEL_SIDE);
    int padding = section_int(s, "padding", 0, 0, MAX_KERNEL_SIDE),
        dilation = section_int(s, "dilation", 1, 1, MAX_KERNEL_SIDE);
    conv->padding = section_flag(s, "pad", false) ? conv->size / 2 : padding;
    conv->dilation = conv->size == 1 ? 1 : dilation;
    conv->blur = blur_read(s, &conv->stride_x, &conv->stride_y);
    conv->epilogue = epilogue_read(s, ACT_LOGISTIC);
    bool normalize = section_flag(s, "batch_normalize", false);
    if (normalize && !l->in_block) conv->filters = scaled_channels(parser->scale, conv->filters);
    section_ignore(s, "bin_output");
    layer_refuse(s, "xnor binary");
    layer_refuse_in_training(s, "cbn grad_centr assisted_excitation");

    int channels = layer_input_shape(l, parser).c;
    if (channels % conv->groups || conv->filters % conv->groups)
        section_fail(s, "groups", "must divide both the %d input channels and the %d filters", channels, conv->filters);
    conv->depthwise = conv->groups > 1 && conv->groups == channels && conv->groups == conv->filters;
    (section_has(s, "share_index") ? borrow_params : declare_params)(l, conv, s, parser, channels, normalize);
}

static bool sharp_shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const Conv *conv = (const Conv *)l->state;
    int spare_y = in->h + 2 * conv->padding - conv->size, spare_x = in->w + 2 * conv->padding - conv->size;
    if (spare_y < 0 || spare_x < 0)
        return layer_fail(l, err, "size=%d does not fit its %d x %d input; use pad=1 or a larger network", conv->size,
                          in->w, in->h);
    *out = {spare_y / conv->stride_y + 1, spare_x / conv->stride_x + 1, conv->filters};
    return true;
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    return sharp_shape(l, in, out, err) && blur_shape(l, &((const Conv *)l->state)->blur, out, err);
}

static Convolution geometry_of(const Conv *conv, const Tensor &x, const Tensor &y)
{
    int filters = conv->groups > 1 ? conv->filters / conv->groups : y.stride;
    return {CONV_FORWARD,
            x.type,
            x.n,
            x.h,
            x.w,
            x.stride,
            y.h,
            y.w,
            y.stride,
            conv->groups,
            conv->stored_channels,
            filters,
            conv->size,
            conv->stride_y,
            conv->stride_x,
            conv->dilation,
            conv->padding * conv->dilation};
}

static Tensor add_pass(PlanBuilder *builder, const Conv *conv, const ConvSaved *saved, ConvPass pass,
                       const ConvTensors &t, int mini_batches = 0)
{
    Convolution v = saved->geometry;
    v.pass = pass;
    if (saved->folded_x.buffer && pass != CONV_DATA_GRADIENT)
        return plan_folded_convolution(builder->plan, v, {saved->folded_x, t.w, t.y}, mini_batches);
    return (conv->depthwise ? plan_depthwise : plan_convolution)(builder->plan, v, t, mini_batches);
}

static bool is_stem(const Conv *conv, const PlanBuilder *builder, const Convolution &v)
{
    return stem_suits(builder->plan->hardware, v) && !epilogue_only_shifts(&conv->epilogue);
}

// The kernel that does the convolution as it activates, if any suits.
static const Kernel *fused_kernel(const Conv *conv, const PlanBuilder *builder, const Convolution &v)
{
    const Hardware &hardware = builder->plan->hardware;
    if (is_stem(conv, builder, v)) return &STEM_ACTIVATE;
    if (!builder->training && small_suits(hardware, v)) return &SMALL_ACTIVATE;
    bool needs_x = builder->training && !epilogue_only_shifts(&conv->epilogue);
    return !needs_x && pointwise_suits(hardware, v) ? &POINTWISE_ACTIVATE : nullptr;
}

void conv_forward(const Conv *conv, PlanBuilder *builder, Tensor x, Node *node, ConvSaved *saved)
{
    saved->x = x;
    saved->node = node;
    ConvTensors t = {x, param_tensor(builder, conv->weights), activation_tensor(builder, node->shape)};
    saved->geometry = geometry_of(conv, x, t.y);
    EpilogueInput input = epilogue_input(t.y);
    int mini_batches = epilogue_mini_batches(&conv->epilogue, builder, node);
    if (!builder->training && fused_cpu_suits(builder->plan->hardware, saved->geometry)) {
        FusedCpu fused = plan_fused_cpu(builder->plan, saved->geometry, t.w);
        input = {x, fused.kernel, fused.weights, conv->size, conv->stride_x, {}, fused.scratch};
    } else if (const Kernel *kernel = fused_kernel(conv, builder, saved->geometry)) {
        if (kernel == &STEM_ACTIVATE && mini_batches)
            saved->stem = plan_stem_moments(builder->plan, saved->geometry, t, mini_batches);
        input = {x, kernel, t.w, conv->size, conv->stride_x, saved->stem.partials};
    } else {
        if (space_to_depth_suits(builder->plan->hardware, saved->geometry, x))
            saved->folded_x = plan_folded_input(builder->plan, saved->geometry, x);
        input.moments = add_pass(builder, conv, saved, CONV_FORWARD, t, mini_batches);
    }
    epilogue_forward(&conv->epilogue, builder, node, input, &saved->epilogue);
}

// The weight gradient comes second and runs aside, so that it shares the GPU with the next layer's batch-norm passes,
// which need memory but not the tensor cores.
Tensor conv_backward(const Conv *conv, PlanBuilder *builder, const ConvSaved *saved, bool to_input)
{
    const Convolution &v = saved->geometry;
    const EpilogueSaved *epilogue = &saved->epilogue;
    Tensor w = param_tensor(builder, conv->weights), dw = param_gradient_tensor(builder, conv->weights);
    dw.c = padded(conv->filters) * conv->size * conv->size * conv->stored_channels;  // the array's end is padded too
    Tensor dx = to_input ? activation_tensor(builder, tensor_shape(saved->x)) : Tensor{};
    if (is_stem(conv, builder, v)) {
        Operands o = epilogue_backward_operands(&conv->epilogue, builder, saved->node, epilogue);
        StemSums sums = plan_stem_gradient_sums(builder->plan, epilogue->args, o);
        o.in[EPILOGUE_CORRECTION] = epilogue_finalize_gradient(&conv->epilogue, builder, epilogue, sums.partials);
        plan_stem_weight_gradient(builder->plan, epilogue->args, o, saved->stem, sums, dw);
    } else if (to_input && pointwise_gradient_suits(builder->plan->hardware, v)) {
        Operands o = epilogue_parameter_gradients(&conv->epilogue, builder, saved->node, epilogue);
        plan_pointwise_gradient(builder->plan, v, epilogue->args, o, {saved->x, w, o.in[EPILOGUE_X]}, {dx, dw, {}});
    } else {
        Tensor dy = epilogue_backward(&conv->epilogue, builder, saved->node, epilogue);
        if (to_input) add_pass(builder, conv, saved, CONV_DATA_GRADIENT, {dx, w, dy});
        add_pass(builder, conv, saved, CONV_WEIGHT_GRADIENT, {saved->x, dw, dy});
    }
    return dx;
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Conv *conv = (const Conv *)l->state;
    Node *in = input_node(l, builder, 0);
    ConvSaved *saved = SAVE_FOR_BACKWARD(ConvSaved, l, builder);
    Shape sharp = {};
    if (!saved || !sharp_shape(l, &in->shape, &sharp, builder->plan->err)) return;
    Node *node = blur_sharp_node(l, builder, &conv->blur, sharp);
    if (!node) return;
    conv_forward(conv, builder, node_tensor(builder, in), node, saved);
    blur_forward(l, builder, &conv->blur, node);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Conv *conv = (const Conv *)l->state;
    const ConvSaved *saved = (const ConvSaved *)node_of(l, builder)->saved;
    Node *in = input_node(l, builder, 0);
    blur_backward(l, builder, &conv->blur, saved->node);
    node_add_gradient(builder, in, conv_backward(conv, builder, saved, in->learns));
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Conv *conv = (const Conv *)l->state;
    snprintf(text, size, "%d x %d / %d%s %s", conv->size, conv->size, conv->stride_x,
             conv->depthwise    ? " depthwise"
             : conv->groups > 1 ? " grouped"
                                : "",
             activation_name(conv->epilogue.activation));
    blur_describe(&conv->blur, text, size);
}

// The output's size does not depend on the dilation, so the padding at the far end makes up for it.
static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const Conv *conv = (const Conv *)l->state;
    Shape sharp = {};
    if (!sharp_shape(l, &in->shape, &sharp, g->err)) return nullptr;
    int lead = conv->padding * conv->dilation, reach = (conv->size - 1) * conv->dilation + 1;
    int trail = max_int(2 * conv->padding - conv->size + reach - lead, 0);
    OnnxValue y =
        onnx_convolution(g, in->value, conv->weights, &conv->epilogue,
                         {onnx_with_ints("kernel_shape", {conv->size, conv->size}),
                          onnx_with_ints("strides", {conv->stride_y, conv->stride_x}),
                          onnx_with_ints("dilations", {conv->dilation, conv->dilation}),
                          onnx_with_ints("pads", {lead, lead, trail, trail}), onnx_with_int("group", conv->groups)});
    int spare = lead + trail - reach;
    Shape made = {(in->shape.h + spare) / conv->stride_y + 1, (in->shape.w + spare) / conv->stride_x + 1, l->out.c};
    return blur_to_onnx(l, &conv->blur, onnx_activation(g, onnx_fit(g, {y, made}, sharp), &conv->epilogue), g);
}

extern const LayerKind CONVOLUTIONAL = {"convolutional", "conv", parse, shape, forward, backward, describe, to_onnx};
