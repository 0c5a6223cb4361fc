#include "layers/pooling.h"

#include <stdio.h>
#include <string.h>

Pooling pooling_read(Section *s)
{
    Pooling p;
    int stride = section_int(s, "stride", 1, 1, MAX_WINDOW_TAPS);
    p.stride_x = section_int(s, "stride_x", stride, 1, MAX_WINDOW_TAPS);
    p.stride_y = section_int(s, "stride_y", stride, 1, MAX_WINDOW_TAPS);
    p.size = section_int(s, "size", stride, 1, MAX_WINDOW_TAPS);
    p.padding = section_int(s, "padding", p.size - 1, 0, 2 * MAX_WINDOW_TAPS);
    return p;
}

Window pooling_window(const Pooling *p)
{
    return {p->size, p->size, p->stride_y, p->stride_x, p->padding / 2, p->padding / 2};
}

bool pooling_shape(const Layer *l, const Pooling *p, Shape in, Shape *out, Error *err)
{
    int spare_y = in.h + p->padding - p->size, spare_x = in.w + p->padding - p->size;
    if (spare_y < 0 || spare_x < 0)
        return layer_fail(l, err, "size=%d does not fit its %d x %d input", p->size, in.w, in.h);
    *out = {spare_y / p->stride_y + 1, spare_x / p->stride_x + 1, in.c};
    return true;
}

void pooling_describe(const Pooling *p, char *text, size_t size)
{
    snprintf(text, size, "%d x %d / %d", p->size, p->size, p->stride_x);
}

OnnxValue pooling_to_onnx(const Layer *l, const Pooling *p, const char *op, OnnxValue x, Onnx *g)
{
    int lead = p->padding / 2, trail = p->padding - lead;
    if (trail >= p->size) layer_fail(l, g->err, "ONNX takes a padding of at most %d here", 2 * p->size - 2);
    return onnx_node(g, op, {x},
                     {onnx_with_ints("kernel_shape", {p->size, p->size}),
                      onnx_with_ints("strides", {p->stride_y, p->stride_x}),
                      onnx_with_ints("pads", {lead, lead, trail, trail})});
}

Blur blur_read(Section *s, int *stride_x, int *stride_y)
{
    int kind = section_int(s, "antialiasing", 0, 0, 2);
    if (kind == 0) return {};
    Blur binomial = {{3, *stride_x, *stride_y, 2}, WEIGH_BINOMIAL}, mean = {{2, *stride_x, *stride_y, 0}, WEIGH_MEAN};
    *stride_x = *stride_y = 1;
    return kind == 1 ? binomial : mean;
}

bool blur_shape(const Layer *l, const Blur *blur, Shape *shape, Error *err)
{
    if (!blur->pooling.size) return true;
    if (min_int(shape->w, shape->h) + blur->pooling.padding < blur->pooling.size)
        return layer_fail(l, err, "antialiasing=2 needs 2 x 2 pixels to blur, and has %d x %d", shape->w, shape->h);
    return pooling_shape(l, &blur->pooling, *shape, shape, err);
}

Node *blur_sharp_node(const Layer *l, PlanBuilder *builder, const Blur *blur, Shape sharp)
{
    return blur->pooling.size ? node_inner(builder, node_of(l, builder), sharp) : node_of(l, builder);
}

void blur_forward(const Layer *l, PlanBuilder *builder, const Blur *blur, Node *sharp)
{
    if (blur->pooling.size)
        avgpool_forward_node(builder, {pooling_window(&blur->pooling), blur->weighting}, sharp, node_of(l, builder));
}

void blur_backward(const Layer *l, PlanBuilder *builder, const Blur *blur, Node *sharp)
{
    if (blur->pooling.size)
        avgpool_backward_node(builder, {pooling_window(&blur->pooling), blur->weighting}, sharp, node_of(l, builder));
}

void blur_describe(const Blur *blur, char *text, size_t size)
{
    size_t used = strlen(text);
    if (blur->pooling.size) snprintf(text + used, size - used, ", blurred / %d", blur->pooling.stride_x);
}

// The binomial weights are those of two 2 x 2 means, one after the other.
OnnxValue blur_to_onnx(const Layer *l, const Blur *blur, OnnxValue sharp, Onnx *g)
{
    if (!blur->pooling.size) return sharp;
    if (blur->weighting == WEIGH_BINOMIAL)
        sharp = onnx_node(g, "AveragePool", {sharp},
                          {onnx_with_ints("kernel_shape", {2, 2}), onnx_with_ints("pads", {1, 1, 1, 1}),
                           onnx_with_int("count_include_pad", 1)});
    Pooling mean = {2, blur->pooling.stride_x, blur->pooling.stride_y, 0};
    return pooling_to_onnx(l, &mean, "AveragePool", sharp, g);
}
