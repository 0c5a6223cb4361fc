// [implicit]: a learned constant, the same for each image.
#include <float.h>

#include "layers/ops.h"

struct Implicit {
    Shape shape;
    int values;  // the parameter array
};

static void parse(Layer *l, Section *s, Parser *parser)
{
    Implicit *state = LAYER_STATE(Implicit, l, s);
    if (!state) return;
    state->shape = {section_int(s, "atoms", 1, 1, MAX_SIDE), 1, section_int(s, "filters", 128, 1, MAX_CHANNELS)};
    Param p = param_packed(PARAM_BIASES, l->index, state->shape.c, 1, state->shape.h);
    p.filter_stride = 1;
    p.tap_stride = padded(p.filters);
    p.size = (size_t)p.taps * p.tap_stride;
    p.mean = section_float(s, "mean", 0, -FLT_MAX, FLT_MAX);
    p.deviation = section_float(s, "std", 0.2f, 0, FLT_MAX);
    state->values = params_add(parser->layout, p, s->arena, s->err);
}

static bool shape(const Layer *l, const Shape *, Shape *out, Error *)
{
    *out = ((const Implicit *)l->state)->shape;
    return true;
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Implicit *state = (const Implicit *)l->state;
    emit_product(builder, {}, tensor_as(param_tensor(builder, state->values), 1, state->shape),
                 activation_tensor(builder, state->shape));
    node_set_output(builder, node_of(l, builder));
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Implicit *state = (const Implicit *)l->state;
    Tensor gradient = node_gradient(builder, node_of(l, builder));
    emit_image_sum(builder, gradient, tensor_as(param_gradient_tensor(builder, state->values), 1, state->shape));
}

extern const LayerKind IMPLICIT = {"implicit", nullptr, parse, shape, forward, backward};
