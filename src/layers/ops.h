// Operations that several kinds of layer are made of. Each appends its steps to the plan, and returns their result.
#pragma once

#include "kernels/avgpool.h"
#include "kernels/resample.h"
#include "kernels/reshape.h"
#include "layers/plan_builder.h"

// No step if `in` has that shape already. The type stays.
Tensor emit_reshape(PlanBuilder *builder, FlatOrder order, Tensor in, Shape shape);

// Takes `in` to `shape`, whichever of the two is finer.
Tensor emit_resample(PlanBuilder *builder, Resample r, Tensor in, Shape shape);

// Reduces each plane of `in` to one value, in `type`.
Tensor emit_global_pool(PlanBuilder *builder, Weighting weighting, Tensor in, Type type);

// Adds up the images of `t` into the fewer of `result`.
Tensor emit_image_sum(PlanBuilder *builder, Tensor t, Tensor result);

// As product_op: `x` may be none.
Tensor emit_product(PlanBuilder *builder, Tensor x, Tensor factors, Tensor result);

// The gradient, image by image, of factors of that shape, given that of the product and x.
Tensor emit_factor_gradient(PlanBuilder *builder, Tensor gradient, Tensor x, Shape shape, Type type);

// Makes the averages of `in` the output of `out`, and takes the gradient of `out` back to `in`.
void avgpool_forward_node(PlanBuilder *builder, Average a, Node *in, Node *out);
void avgpool_backward_node(PlanBuilder *builder, Average a, Node *in, Node *out);
