// [connected]: a convolution of size 1 over the flattened input.
#include <stdio.h>

#include "layers/convolutional.h"
#include "layers/ops.h"

struct Connected {
    Conv conv;
    int inputs;
};

static void parse(Layer *l, Section *s, Parser *parser)
{
    Connected *state = LAYER_STATE(Connected, l, s);
    if (!state) return;
    Conv *conv = &state->conv;
    int outputs = section_int(s, "output", 1, 1, MAX_CHANNELS);
    *conv = conv_pointwise(outputs, 1, epilogue_read(s, ACT_LOGISTIC));
    state->inputs = layer_flat_input(l, s, parser, MAX_FLAT_VALUES);
    epilogue_declare_biases(&conv->epilogue, l, s, parser, outputs);
    if (Param *weights = conv_declare_weights(conv, l, s, parser, state->inputs)) weights->connected = true;
    if (section_flag(s, "batch_normalize", false)) epilogue_declare_batchnorm(&conv->epilogue, l, s, parser, outputs);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const Connected *state = (const Connected *)l->state;
    *out = {1, 1, state->conv.filters};
    return layer_check_flat(l, *in, state->inputs, err);
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Connected *state = (const Connected *)l->state;
    Tensor x = emit_reshape(builder, BY_PLANE, node_tensor(builder, input_node(l, builder, 0)), {1, 1, state->inputs});
    if (ConvSaved *saved = SAVE_FOR_BACKWARD(ConvSaved, l, builder))
        conv_forward(&state->conv, builder, x, node_of(l, builder), saved);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Connected *state = (const Connected *)l->state;
    Node *in = input_node(l, builder, 0);
    Tensor dx = conv_backward(&state->conv, builder, (const ConvSaved *)node_of(l, builder)->saved, in->learns);
    if (in->learns) node_add_gradient(builder, in, emit_reshape(builder, BY_PLANE, dx, in->shape));
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%s", activation_name(((const Connected *)l->state)->conv.epilogue.activation));
}

extern const LayerKind CONNECTED = {"connected", "conn", parse, shape, forward, backward, describe};
