// [local]: a convolution with weights and biases of its own at each output position. Over the patches of those
// positions, side by side, that is a grouped convolution of size 1.
#include <stdio.h>

#include "kernels/im2col.h"
#include "layers/convolutional.h"
#include "layers/ops.h"

struct Local {
    int filters;
    Convolution patches;  // only its size, strides, border and sides count
    int patch_values;     // of all positions
    Conv conv;
};

static int output_side(const Convolution &v, int side)
{
    return v.border ? (side - 1) / v.stride_x + 1 : side < v.size ? 0 : (side - v.size) / v.stride_x + 1;
}

// The file has the biases as [filter][position]; the convolution needs [position][filter].
static void declare_params(const Layer *l, Local *local, Section *s, Parser *parser, Epilogue epilogue, int positions)
{
    Param biases = param_packed(PARAM_BIASES, l->index, local->filters, 1, positions);
    biases.filter_stride = 1;
    biases.tap_stride = local->filters;
    epilogue.biases = params_add(parser->layout, biases, s->arena, s->err);
    local->conv = conv_pointwise(positions * local->filters, positions, epilogue);
    conv_declare_weights(&local->conv, l, s, parser, local->patch_values);
}

static void parse(Layer *l, Section *s, Parser *parser)
{
    Local *local = LAYER_STATE(Local, l, s);
    if (!local) return;
    Convolution &v = local->patches;
    Shape in = layer_input_shape(l, parser);
    local->filters = section_int(s, "filters", 1, 1, MAX_CHANNELS);
    v.size = section_int(s, "size", 1, 1, MAX_KERNEL_SIDE);
    v.stride_x = v.stride_y = section_int(s, "stride", 1, 1, MAX_KERNEL_SIDE);
    v.border = section_int(s, "pad", 0, 0, MAX_KERNEL_SIDE);
    v.dilation = 1;
    v.in_h = in.h, v.in_w = in.w;
    v.out_h = output_side(v, in.h), v.out_w = output_side(v, in.w);
    Epilogue epilogue = epilogue_read(s, ACT_LOGISTIC);
    if (epilogue.activation >= ACT_NORMALIZE) section_fail(s, "activation", "not supported in this kind of layer");

    int positions = v.out_h * v.out_w;
    double patch_values = (double)positions * in.c * v.size * v.size;
    if (patch_values > MAX_FLAT_VALUES || (int64_t)positions * local->filters > MAX_FLAT_VALUES) {
        section_fail(s, nullptr, "its %d x %d x %d input is too large for weights at each position; pool it first",
                     in.w, in.h, in.c);
        return;
    }
    local->patch_values = (int)patch_values;
    if (positions > 0) declare_params(l, local, s, parser, epilogue, positions);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const Local *local = (const Local *)l->state;
    const Convolution &v = local->patches;
    *out = {v.out_h, v.out_w, local->filters};
    if (in->h != v.in_h || in->w != v.in_w)
        return layer_fail(l, err,
                          "gets %d x %d pixels, but is made for %d x %d; this network runs at its cfg's size only",
                          in->w, in->h, v.in_w, v.in_h);
    return (out->h > 0 && out->w > 0) ||
           layer_fail(l, err, "size=%d does not fit its %d x %d input", v.size, in->w, in->h);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    static const Kernel PATCHES = {"im2col", elementwise_cpu<patches_forward>, patches_forward_gpu, nullptr};
    const Local *local = (const Local *)l->state;
    Node *node = node_of(l, builder), *flat = node_inner(builder, node, {1, 1, local->conv.filters});
    ConvSaved *saved = SAVE_FOR_BACKWARD(ConvSaved, l, builder);
    if (!flat || !saved) return;
    Tensor patches = emit_elementwise(builder, &PATCHES, &local->patches, sizeof local->patches,
                                      node_tensor(builder, input_node(l, builder, 0)), {1, 1, local->patch_values});
    conv_forward(&local->conv, builder, patches, flat, saved);
    emit_reshape(builder, BY_PIXEL, node_tensor(builder, flat), node->shape);
    node_set_output(builder, node);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    static const Kernel GRADIENT = {"im2col gradient", elementwise_cpu<patches_backward>, patches_backward_gpu,
                                    nullptr};
    const Local *local = (const Local *)l->state;
    Node *node = node_of(l, builder), *in = input_node(l, builder, 0);
    const ConvSaved *saved = (const ConvSaved *)node->saved;
    node_add_gradient(builder, saved->node,
                      emit_reshape(builder, BY_PIXEL, node_gradient(builder, node), saved->node->shape));
    Tensor g = conv_backward(&local->conv, builder, saved, in->learns);
    if (in->learns)
        node_add_gradient(builder, in,
                          emit_elementwise(builder, &GRADIENT, &local->patches, sizeof local->patches, g, in->shape));
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Local *local = (const Local *)l->state;
    snprintf(text, size, "%d x %d / %d %s", local->patches.size, local->patches.size, local->patches.stride_x,
             activation_name(local->conv.epilogue.activation));
}

extern const LayerKind LOCAL = {"local", nullptr, parse, shape, forward, backward, describe};
