// [sam] and [scale_channels]: the activation of the `from` layer times the preceding one. That gives a factor for each
// value, for each channel, or with `scale_wh` for each pixel.
#include <stdio.h>

#include "layers/epilogue.h"
#include "layers/onnx.h"
#include "layers/ops.h"

enum { FACTORS, SOURCE, INPUT_COUNT };  // the layer's inputs

struct ChannelScale {
    Epilogue epilogue;
    bool over_pixels, over_channels;  // along which the factors vary
};

static void read_keys(Layer *l, Section *s, const Parser *parser, bool over_pixels, bool over_channels)
{
    ChannelScale *channel_scale = LAYER_STATE(ChannelScale, l, s);
    if (!channel_scale) return;
    if (layer_read_inputs(l, s, parser, "from", true) && l->input_count != INPUT_COUNT)
        section_fail(s, "from", "names %d layers; it takes one", l->input_count - 1);
    *channel_scale = {epilogue_read(s, ACT_LINEAR), over_pixels, over_channels};
}

static void parse_sam(Layer *l, Section *s, Parser *parser)
{
    read_keys(l, s, parser, true, true);
}

static void parse_scale(Layer *l, Section *s, Parser *parser)
{
    bool over_pixels = section_flag(s, "scale_wh", false);
    read_keys(l, s, parser, over_pixels, !over_pixels);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const ChannelScale *a = (const ChannelScale *)l->state;
    *out = in[SOURCE];
    Shape given = in[FACTORS];
    Shape needed = {a->over_pixels ? out->h : 1, a->over_pixels ? out->w : 1, a->over_channels ? out->c : 1};
    if (given.h == needed.h && given.w == needed.w && given.c == needed.c) return true;
    return layer_fail(l, err, "scales layer %s (%d x %d x %d) by layer %s, which is %d x %d x %d, not %d x %d x %d",
                      layer_input_name(l, SOURCE), out->w, out->h, out->c, layer_input_name(l, FACTORS), given.w,
                      given.h, given.c, needed.w, needed.h, needed.c);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    Node *node = node_of(l, builder);
    Tensor factors = node_tensor(builder, input_node(l, builder, FACTORS)),
           source = node_tensor(builder, input_node(l, builder, SOURCE));
    Tensor product = emit_product(builder, source, factors, activation_tensor(builder, node->shape));
    if (EpilogueSaved *saved = SAVE_FOR_BACKWARD(EpilogueSaved, l, builder))
        epilogue_activate(&((const ChannelScale *)l->state)->epilogue, builder, node, product, saved);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    Node *node = node_of(l, builder), *factors = input_node(l, builder, FACTORS),
         *source = input_node(l, builder, SOURCE);
    Tensor g = epilogue_activate_back(&((const ChannelScale *)l->state)->epilogue, builder, node,
                                      (const EpilogueSaved *)node->saved);
    node_add_gradient(builder, source,
                      emit_product(builder, g, factors->whole, activation_tensor(builder, node->shape)));
    node_add_gradient(builder, factors, emit_factor_gradient(builder, g, source->whole, factors->shape, builder->type));
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%s", activation_name(((const ChannelScale *)l->state)->epilogue.activation));
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    OnnxValue product = onnx_node(g, "Mul", {in[SOURCE].value, in[FACTORS].value});
    return onnx_activation(g, product, &((const ChannelScale *)l->state)->epilogue);
}

extern const LayerKind SAM = {"sam", nullptr, parse_sam, shape, forward, backward, describe, to_onnx};
extern const LayerKind SCALE_CHANNELS = {"scale_channels", nullptr,  parse_scale, shape,
                                         forward,          backward, describe,    to_onnx};
