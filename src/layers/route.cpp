// [route]: concatenates layers along channels. It emits no steps; see plan_builder.h.
#include <stdio.h>

#include "layers/onnx.h"
#include "layers/plan_builder.h"

struct Route {
    int groups, group;  // each input gives only this one of that many blocks of its channels
};

static void parse(Layer *l, Section *s, Parser *parser)
{
    Route *route = LAYER_STATE(Route, l, s);
    if (!route) return;
    layer_read_inputs(l, s, parser, "layers", false);
    route->groups = section_int(s, "groups", 1, 1, MAX_CHANNELS);
    route->group = section_int(s, "group_id", 0, 0, (section_invalid(s, "groups") ? MAX_CHANNELS : route->groups) - 1);
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const Route *route = (const Route *)l->state;
    *out = {in[0].h, in[0].w, 0};
    for (int i = 0; i < l->input_count; i++) {
        if (in[i].h != out->h || in[i].w != out->w)
            return layer_fail(l, err, "joins layer %s (%d x %d x %d) and layer %s (%d x %d x %d), which differ in size",
                              layer_input_name(l, 0), in[0].w, in[0].h, in[0].c, layer_input_name(l, i), in[i].w,
                              in[i].h, in[i].c);
        if (in[i].c % route->groups)
            return layer_fail(l, err, "groups=%d does not divide the %d channels of layer %s", route->groups, in[i].c,
                              layer_input_name(l, i));
        out->c += in[i].c / route->groups;
    }
    return true;
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    const Route *route = (const Route *)l->state;
    for (int i = 0; i < l->input_count; i++) {
        const Node *in = input_node(l, builder, i);
        int count = in->shape.c / route->groups;
        node_append(builder, node_of(l, builder), in, route->group * count, count);
    }
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    const Route *route = (const Route *)l->state;
    for (int i = 0, first = 0; i < l->input_count; i++) {
        Node *in = input_node(l, builder, i);
        int count = in->shape.c / route->groups;
        node_route_gradient(builder, in, route->group * count, node_of(l, builder), first, count);
        first += count;
    }
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Route *route = (const Route *)l->state;
    if (route->groups > 1) snprintf(text, size, "part %d of %d", route->group + 1, route->groups);
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    const Route *route = (const Route *)l->state;
    OnnxValue parts[MAX_INPUTS];
    for (int i = 0; i < l->input_count; i++) {
        int count = in[i].shape.c / route->groups;
        parts[i] =
            route->groups == 1 ? in[i].value : onnx_slice(g, in[i].value, ONNX_CHANNELS, route->group * count, count);
    }
    return onnx_concat(g, parts, l->input_count, ONNX_CHANNELS);
}

extern const LayerKind ROUTE = {"route", nullptr, parse, shape, forward, backward, describe, to_onnx};
