// [convolutional]: a convolution, then batch norm or a bias, then the activation.
#include "layers/convolutional.h"

#include <stdio.h>

#include <algorithm>

#include "conv/conv.h"
#include "conv/small.h"
#include "conv/stem.h"

Conv conv_pointwise(int filters, int groups, Finish finish)
{
    return {filters, groups, 1, 1, 1, 0, 1, false, NO_PARAM, 0, finish, {}};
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
    finish_declare_biases(&conv->finish, l, s, parser, conv->filters);
    if (normalize) finish_declare_norm(&conv->finish, l, s, parser, conv->filters);

    // Padding a picture's three channels to LANES would more than double the first layer's work. A layer that borrows
    // these weights would get its input padded all the same.
    auto borrows = [](const Section &later) { return section_option(&later, "share_index") != nullptr; };
    if (l->index == 0 && conv->groups == 1 && channels <= LANES / 2 &&
        std::none_of(s + 1, s + 1 + s->later_count, borrows))
        l->input_stride = LANES / 2;
    bool flipped = section_flag(s, "flipped", false);
    if (Param *weights = conv_declare_weights(conv, l, s, parser, channels)) weights->flipped = flipped;
}

static void borrow_params(Layer *l, Conv *conv, Section *s, Parser *parser, int channels, bool normalize)
{
    section_ignore(s, "flipped");
    const Layer *lender = layer_read_earlier(l, s, parser, "share_index");
    if (lender && lender->kind && lender->kind != l->kind)
        section_fail(s, "share_index", "layer %d is a [%s], not a [convolutional]", lender->index,
                     lender->kind->section);
    if (!lender || lender->kind != l->kind || failed(s->err)) return;

    const Conv *own = (const Conv *)lender->state;
    const int asked[] = {conv->filters, conv->size, conv->groups, normalize, channels};
    const int given[] = {own->filters, own->size, own->groups, own->finish.scales != NO_PARAM,
                         layer_input_shape(lender, parser).c};
    const char *const names[] = {"filters", "size", "groups", "batch_normalize", "the number of input channels"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (asked[i] != given[i])
            section_fail(s, "share_index", "%s is %d here, but %d in layer %d (line %d); they must be the same",
                         names[i], asked[i], given[i], lender->index, lender->section->line);

    l->lender = lender->lender ? lender->lender : lender;
    conv->weights = own->weights;
    conv->stored_channels = own->stored_channels;
    conv->finish = {conv->finish.activation, own->finish.biases, own->finish.scales, own->finish.means,
                    own->finish.variances};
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
    conv->finish = finish_read(s, ACT_LOGISTIC);
    bool normalize = section_flag(s, "batch_normalize", false);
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
    int room_y = in->h + 2 * conv->padding - conv->size, room_x = in->w + 2 * conv->padding - conv->size;
    if (room_y < 0 || room_x < 0)
        return layer_fail(l, err, "size=%d does not fit its %d x %d input; use pad=1 or a larger network", conv->size,
                          in->w, in->h);
    *out = {room_y / conv->stride_y + 1, room_x / conv->stride_x + 1, conv->filters};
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

static void add_pass(Lowering *lw, const Conv *conv, Convolution v, ConvPass pass, Tensor first, Tensor second,
                     Tensor result)
{
    v.pass = pass;
    Step *step = (conv->depthwise ? plan_depthwise : plan_convolution)(lw->plan, v, first, second, result);
    step->flops = 2.0 * v.n * v.out_h * v.out_w * (double)param_values(&lw->layout->params[conv->weights]);
    step->aside = pass == CONV_WEIGHT_GRADIENT;
}

// Adds up the images of `shares` into the weights' gradient, in a tree, so that no thread has a long way to go.
static void fold_weight_gradient(Lowering *lw, const Conv *conv, Tensor shares)
{
    constexpr int FAN_IN = 32;
    Shape shape = tensor_shape(shares);
    Tensor gradient = tensor_as(lower_param_gradient(lw, conv->weights), 1, shape);
    do {
        Tensor fewer =
            shares.n > FAN_IN ? plan_tensor(lw->plan, (int)ceil_div(shares.n, FAN_IN), shape, TYPE_F32) : gradient;
        shares = lower_image_sum(lw, shares, fewer);
        lower_last_step(lw)->aside = true;
    } while (shares.n > 1);
}

void conv_forward(const Conv *conv, Lowering *lw, Tensor x, Flow *flow, ConvSaved *saved)
{
    saved->x = x;
    saved->flow = flow;
    Tensor y = lower_tensor(lw, flow->shape), weights = lower_param(lw, conv->weights);
    saved->geometry = geometry_of(conv, saved->x, y);
    FinishInput input = finish_input(y);
    if (stem_suits(lw->plan->hardware, saved->geometry))
        input = {saved->x, &STEM_SWEEPS, weights, conv->size, conv->stride_x};
    else if (!lw->training && small_suits(lw->plan->hardware, saved->geometry))
        input = {saved->x, &SMALL_SWEEPS, weights, conv->size, conv->stride_x};
    else
        add_pass(lw, conv, saved->geometry, CONV_FORWARD, saved->x, weights, y);
    finish_forward(&conv->finish, lw, flow, input, &saved->finish);
}

// The weight gradient comes second and runs aside, so that it shares the GPU with the next layer's sweeps, which need
// memory but not the tensor cores.
Tensor conv_backward(const Conv *conv, Lowering *lw, const ConvSaved *saved, bool to_input)
{
    Flow *flow = saved->flow;
    if (saved->finish.sweeps == &STEM_SWEEPS) {
        Tensor shares = stem_shares(lw->plan, saved->finish.args, saved->geometry);
        fold_weight_gradient(lw, conv, finish_backward(&conv->finish, lw, flow, &saved->finish, shares));
        return {};
    }
    Tensor dy = finish_backward(&conv->finish, lw, flow, &saved->finish, lower_tensor(lw, flow->shape));
    Tensor dx = to_input ? lower_tensor(lw, tensor_shape(saved->x)) : Tensor{};
    if (to_input) add_pass(lw, conv, saved->geometry, CONV_DATA_GRADIENT, lower_param(lw, conv->weights), dy, dx);
    Tensor gradient = conv->depthwise ? plan_tensor(lw->plan, dy.n * dy.h, {conv->size, conv->size, dy.c}, TYPE_F32)
                                      : lower_param_gradient(lw, conv->weights);
    add_pass(lw, conv, saved->geometry, CONV_WEIGHT_GRADIENT, saved->x, dy, gradient);
    if (conv->depthwise) fold_weight_gradient(lw, conv, gradient);
    return dx;
}

static void forward(const Layer *l, Lowering *lw)
{
    const Conv *conv = (const Conv *)l->state;
    Flow *in = input_flow(l, lw, 0);
    ConvSaved *saved = LOWER_SAVED(ConvSaved, l, lw);
    Shape sharp = {};
    if (!saved || !sharp_shape(l, &in->shape, &sharp, lw->plan->err)) return;
    Flow *flow = blur_sharp_flow(l, lw, &conv->blur, sharp);
    if (!flow) return;
    conv_forward(conv, lw, flow_whole(lw, in), flow, saved);
    blur_forward(l, lw, &conv->blur, flow);
}

static void backward(const Layer *l, Lowering *lw)
{
    const Conv *conv = (const Conv *)l->state;
    const ConvSaved *saved = (const ConvSaved *)flow_of(l, lw)->saved;
    Flow *in = input_flow(l, lw, 0);
    blur_backward(l, lw, &conv->blur, saved->flow);
    flow_add_gradient(lw, in, conv_backward(conv, lw, saved, in->learns));
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Conv *conv = (const Conv *)l->state;
    snprintf(text, size, "%d x %d / %d%s %s", conv->size, conv->size, conv->stride_x,
             conv->depthwise    ? " depthwise"
             : conv->groups > 1 ? " grouped"
                                : "",
             activation_name(conv->finish.activation));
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
        onnx_convolution(g, in->value, conv->weights, &conv->finish,
                         {onnx_with_ints("kernel_shape", {conv->size, conv->size}),
                          onnx_with_ints("strides", {conv->stride_y, conv->stride_x}),
                          onnx_with_ints("dilations", {conv->dilation, conv->dilation}),
                          onnx_with_ints("pads", {lead, lead, trail, trail}), onnx_with_int("group", conv->groups)});
    int spare = lead + trail - reach;
    Shape made = {(in->shape.h + spare) / conv->stride_y + 1, (in->shape.w + spare) / conv->stride_x + 1, l->out.c};
    return blur_to_onnx(l, &conv->blur, onnx_activation(g, onnx_fit(g, {y, made}, sharp), &conv->finish), g);
}

extern const LayerKind CONVOLUTIONAL = {"convolutional", "conv", parse, shape, forward, backward, describe, to_onnx};
