// [sam] and [scale_channels]: the activation of the `from` layer times the preceding one. That gives a factor for each
// value, for each channel, or with `scale_wh` for each pixel.
#include <stdio.h>

#include "layers/finish.h"
#include "layers/onnx.h"
#include "layers/ops.h"

enum { FACTORS, SOURCE, INPUT_COUNT };  // the layer's inputs

struct Attention {
    Finish finish;
    bool over_pixels, over_channels;  // along which the factors vary
};

static void read_keys(Layer *l, Section *s, const Parser *parser, bool over_pixels, bool over_channels)
{
    Attention *attention = LAYER_STATE(Attention, l, s);
    if (!attention) return;
    if (layer_read_inputs(l, s, parser, "from", true) && l->input_count != INPUT_COUNT)
        section_fail(s, "from", "names %d layers; it takes one", l->input_count - 1);
    *attention = {finish_read(s, ACT_LINEAR), over_pixels, over_channels};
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
    const Attention *a = (const Attention *)l->state;
    *out = in[SOURCE];
    Shape given = in[FACTORS];
    Shape needed = {a->over_pixels ? out->h : 1, a->over_pixels ? out->w : 1, a->over_channels ? out->c : 1};
    if (given.h == needed.h && given.w == needed.w && given.c == needed.c) return true;
    return layer_fail(l, err, "scales layer %d (%d x %d x %d) by layer %d, which is %d x %d x %d, not %d x %d x %d",
                      l->inputs[SOURCE], out->w, out->h, out->c, l->inputs[FACTORS], given.w, given.h, given.c,
                      needed.w, needed.h, needed.c);
}

static void forward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw);
    Tensor factors = flow_whole(lw, input_flow(l, lw, FACTORS)), source = flow_whole(lw, input_flow(l, lw, SOURCE));
    Tensor product = lower_product(lw, source, factors, lower_tensor(lw, flow->shape));
    if (FinishSaved *saved = LOWER_SAVED(FinishSaved, l, lw))
        finish_activate(&((const Attention *)l->state)->finish, lw, flow, product, saved);
}

static void backward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw), *factors = input_flow(l, lw, FACTORS), *source = input_flow(l, lw, SOURCE);
    Tensor g = finish_activate_back(&((const Attention *)l->state)->finish, lw, flow, (const FinishSaved *)flow->saved);
    flow_add_gradient(lw, source, lower_product(lw, g, factors->whole, lower_tensor(lw, flow->shape)));
    flow_add_gradient(lw, factors, lower_factor_gradient(lw, g, source->whole, factors->shape, lw->type));
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%s", activation_name(((const Attention *)l->state)->finish.activation));
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    OnnxValue product = onnx_node(g, "Mul", {in[SOURCE].value, in[FACTORS].value});
    return onnx_activation(g, product, &((const Attention *)l->state)->finish);
}

extern const LayerKind SAM = {"sam", nullptr, parse_sam, shape, forward, backward, describe, to_onnx};
extern const LayerKind SCALE_CHANNELS = {"scale_channels", nullptr,  parse_scale, shape,
                                         forward,          backward, describe,    to_onnx};
