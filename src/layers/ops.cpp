#include "layers/ops.h"

#include "kernels/multiply.h"
#include "kernels/sum.h"

static const Kernel AVERAGE = {"avgpool", elementwise_cpu<average_forward>, average_forward_gpu, nullptr};

Tensor emit_reshape(PlanBuilder *builder, FlatOrder order, Tensor in, Shape shape)
{
    static const Kernel RESHAPE = {"reshape", elementwise_cpu<reshape_op>, reshape_gpu, nullptr};
    if (in.h == shape.h && in.w == shape.w && in.c == shape.c) return in;
    return emit_into(builder, &RESHAPE, &order, sizeof order, in, {}, plan_tensor(builder->plan, in.n, shape, in.type));
}

Tensor emit_resample(PlanBuilder *builder, Resample r, Tensor in, Shape shape)
{
    static const Kernel FINER = {"upsample", elementwise_cpu<resample_finer>, resample_finer_gpu, nullptr};
    static const Kernel COARSER = {"downsample", elementwise_cpu<resample_coarser>, resample_coarser_gpu, nullptr};
    return emit_elementwise(builder, shape.w > in.w ? &FINER : &COARSER, &r, sizeof r, in, shape);
}

// Down the columns and then along their row, so that no thread has a whole plane to go through.
Tensor emit_global_pool(PlanBuilder *builder, Weighting weighting, Tensor in, Type type)
{
    Average columns = {{in.h, 1, 1, 1, 0, 0}, weighting}, row = {{1, in.w, 1, 1, 0, 0}, weighting};
    Tensor between = plan_tensor(builder->plan, in.n, {1, in.w, in.c}, TYPE_F32);
    emit_into(builder, &AVERAGE, &columns, sizeof columns, in, {}, between);
    return emit_into(builder, &AVERAGE, &row, sizeof row, between, {},
                     plan_tensor(builder->plan, in.n, {1, 1, in.c}, type));
}

Tensor emit_image_sum(PlanBuilder *builder, Tensor t, Tensor result)
{
    static const Kernel FOLD = {"sum of images", elementwise_cpu<fold_images>, fold_images_gpu, nullptr};
    return emit_into(builder, &FOLD, nullptr, 0, t, {}, result);
}

Tensor emit_product(PlanBuilder *builder, Tensor x, Tensor factors, Tensor result)
{
    static const Kernel PRODUCT = {"multiply", elementwise_cpu<product_op>, product_gpu, nullptr};
    return emit_into(builder, &PRODUCT, nullptr, 0, x, factors, result);
}

Tensor emit_factor_gradient(PlanBuilder *builder, Tensor gradient, Tensor x, Shape shape, Type type)
{
    static const Kernel DOT = {"pixel dot product", elementwise_cpu<pixel_dot>, pixel_dot_gpu, nullptr};
    if (shape.c < x.c)
        return emit_into(builder, &DOT, nullptr, 0, gradient, x, plan_tensor(builder->plan, x.n, shape, type));
    if (shape.h == x.h && shape.w == x.w)
        return emit_product(builder, gradient, x, plan_tensor(builder->plan, x.n, shape, type));
    Tensor products = emit_product(builder, gradient, x, plan_tensor(builder->plan, x.n, tensor_shape(x), TYPE_F32));
    return emit_global_pool(builder, WEIGH_SUM, products, type);
}

void avgpool_forward_node(PlanBuilder *builder, Average a, Node *in, Node *out)
{
    emit_elementwise(builder, &AVERAGE, &a, sizeof a, node_tensor(builder, in), out->shape);
    node_set_output(builder, out);
}

void avgpool_backward_node(PlanBuilder *builder, Average a, Node *in, Node *out)
{
    static const Kernel GRADIENT = {"avgpool gradient", elementwise_cpu<average_backward>, average_backward_gpu,
                                    nullptr};
    node_add_gradient(builder, in,
                      emit_elementwise(builder, &GRADIENT, &a, sizeof a, node_gradient(builder, out), in->shape));
}
