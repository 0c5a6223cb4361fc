#include "layers/ops.h"

#include "kernels/product.h"
#include "kernels/sum.h"

static const Kernel AVERAGE = {"average", formula_cpu<average_forward>, average_forward_gpu, nullptr};

Tensor lower_reshape(Lowering *lw, FlatOrder order, Tensor in, Shape shape)
{
    static const Kernel RESHAPE = {"reshape", formula_cpu<reshape_formula>, reshape_gpu, nullptr};
    if (in.h == shape.h && in.w == shape.w && in.c == shape.c) return in;
    return lower_into(lw, &RESHAPE, &order, sizeof order, in, {}, plan_tensor(lw->plan, in.n, shape, in.type));
}

Tensor lower_resample(Lowering *lw, Resample r, Tensor in, Shape shape)
{
    static const Kernel FINER = {"upsample", formula_cpu<resample_finer>, resample_finer_gpu, nullptr};
    static const Kernel COARSER = {"downsample", formula_cpu<resample_coarser>, resample_coarser_gpu, nullptr};
    return lower_formula(lw, shape.w > in.w ? &FINER : &COARSER, &r, sizeof r, in, shape);
}

// Down the columns and then along their row, so that no thread has a whole plane to go through.
Tensor lower_planes(Lowering *lw, Weighting weighting, Tensor in, Type type)
{
    Average columns = {{in.h, 1, 1, 1, 0, 0}, weighting}, row = {{1, in.w, 1, 1, 0, 0}, weighting};
    Tensor between = plan_tensor(lw->plan, in.n, {1, in.w, in.c}, TYPE_F32);
    lower_into(lw, &AVERAGE, &columns, sizeof columns, in, {}, between);
    return lower_into(lw, &AVERAGE, &row, sizeof row, between, {}, plan_tensor(lw->plan, in.n, {1, 1, in.c}, type));
}

Tensor lower_image_sum(Lowering *lw, Tensor t, Tensor result)
{
    static const Kernel FOLD = {"sum of images", formula_cpu<fold_images>, fold_images_gpu, nullptr};
    return lower_into(lw, &FOLD, nullptr, 0, t, {}, result);
}

Tensor lower_product(Lowering *lw, Tensor x, Tensor factors, Tensor result)
{
    static const Kernel PRODUCT = {"product", formula_cpu<product_formula>, product_gpu, nullptr};
    return lower_into(lw, &PRODUCT, nullptr, 0, x, factors, result);
}

Tensor lower_factor_gradient(Lowering *lw, Tensor gradient, Tensor x, Shape shape, Type type)
{
    static const Kernel DOT = {"pixel dot product", formula_cpu<pixel_dot>, pixel_dot_gpu, nullptr};
    if (shape.c < x.c) return lower_into(lw, &DOT, nullptr, 0, gradient, x, plan_tensor(lw->plan, x.n, shape, type));
    if (shape.h == x.h && shape.w == x.w)
        return lower_product(lw, gradient, x, plan_tensor(lw->plan, x.n, shape, type));
    Tensor products = lower_product(lw, gradient, x, plan_tensor(lw->plan, x.n, tensor_shape(x), TYPE_F32));
    return lower_planes(lw, WEIGH_SUM, products, type);
}

void average_flow(Lowering *lw, Average a, Flow *in, Flow *out)
{
    lower_formula(lw, &AVERAGE, &a, sizeof a, flow_whole(lw, in), out->shape);
    flow_yield(lw, out);
}

void average_flow_back(Lowering *lw, Average a, Flow *in, Flow *out)
{
    static const Kernel GRADIENT = {"average gradient", formula_cpu<average_backward>, average_backward_gpu, nullptr};
    flow_add_gradient(lw, in, lower_formula(lw, &GRADIENT, &a, sizeof a, flow_gradient(lw, out), in->shape));
}
