// Operations that several kinds of layer are made of. Each appends its steps to the plan, and returns their result.
#pragma once

#include "kernels/average.h"
#include "kernels/resample.h"
#include "kernels/reshape.h"
#include "layers/lowering.h"

// No step if `in` has that shape already. The type stays.
Tensor lower_reshape(Lowering *lw, FlatOrder order, Tensor in, Shape shape);

// Takes `in` to `shape`, whichever of the two is finer.
Tensor lower_resample(Lowering *lw, Resample r, Tensor in, Shape shape);

// Reduces each plane of `in` to one value, in `type`.
Tensor lower_planes(Lowering *lw, Weighting weighting, Tensor in, Type type);

// Adds up the images of `t` into the fewer of `result`.
Tensor lower_image_sum(Lowering *lw, Tensor t, Tensor result);

// As product_formula: `x` may be none.
Tensor lower_product(Lowering *lw, Tensor x, Tensor factors, Tensor result);

// The gradient, image by image, of factors of that shape, given that of the product and x.
Tensor lower_factor_gradient(Lowering *lw, Tensor gradient, Tensor x, Shape shape, Type type);

// Makes the averages of `in` the output of `out`, and takes the gradient of `out` back to `in`.
void average_flow(Lowering *lw, Average a, Flow *in, Flow *out);
void average_flow_back(Lowering *lw, Average a, Flow *in, Flow *out);
