// The cfg keys that pooling layers share, and `antialiasing`, which convolutions have too.
#pragma once

#include "layers/onnx.h"
#include "layers/ops.h"

struct Pooling {
    int size, stride_x, stride_y;
    int padding;  // of both sides together
};

Pooling pooling_read(Section *s);
Window pooling_window(const Pooling *pooling);
bool pooling_shape(const Layer *l, const Pooling *pooling, Shape in, Shape *out, Error *err);
void pooling_describe(const Pooling *pooling, char *text, size_t size);
OnnxValue pooling_to_onnx(const Layer *l, const Pooling *pooling, const char *op, OnnxValue x, Onnx *g);

// A layer with `antialiasing` runs at stride 1, and a fixed blur of that sharp result takes over its stride.
struct Blur {
    Pooling pooling;  // of size 0 for no blur
    Weighting weighting;
};

// Takes the layer's strides, and leaves 1 in their place.
Blur blur_read(Section *s, int *stride_x, int *stride_y);

// From the sharp result's shape to the layer's.
bool blur_shape(const Layer *l, const Blur *blur, Shape *shape, Error *err);

// The node for the sharp result: the layer's own if there is no blur, and null after an error.
Node *blur_sharp_node(const Layer *l, PlanBuilder *builder, const Blur *blur, Shape sharp);

// From that node to the layer's, and back.
void blur_forward(const Layer *l, PlanBuilder *builder, const Blur *blur, Node *sharp);
void blur_backward(const Layer *l, PlanBuilder *builder, const Blur *blur, Node *sharp);

// Appends to the layer's description.
void blur_describe(const Blur *blur, char *text, size_t size);

OnnxValue blur_to_onnx(const Layer *l, const Blur *blur, OnnxValue sharp, Onnx *g);
