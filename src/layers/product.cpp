#include "layers/product.h"

#include "layers/average.h"
#include "layers/depthwise.h"
#include "layers/lowering.h"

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
    Tensor products = lower_product(lw, gradient, x, plan_tensor(lw->plan, x.n, {x.h, x.w, x.c}, TYPE_F32));
    return lower_planes(lw, WEIGH_SUM, products, type);
}

Tensor lower_image_sum(Lowering *lw, Tensor t, Tensor result)
{
    static const Kernel FOLD = {"sum of images", formula_cpu<fold_images>, fold_images_gpu, nullptr};
    return lower_into(lw, &FOLD, nullptr, 0, t, {}, result);
}
