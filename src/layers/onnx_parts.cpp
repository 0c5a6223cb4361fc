// The pieces of ONNX graphs that several kinds of layer use.
#include "kernels/channel_norm.h"
#include "kernels/resample.h"
#include "layers/epilogue.h"
#include "layers/onnx.h"

OnnxValue onnx_reshape(Onnx *g, OnnxValue x, OnnxInts dimensions)
{
    return onnx_node(g, "Reshape", {x, onnx_ints(g, dimensions)});
}

OnnxValue onnx_reshape_image(Onnx *g, OnnxValue x, OnnxTensor like, Shape shape)
{
    if (!g->dynamic) return onnx_reshape(g, x, {ONNX_BATCH, shape.c, shape.h, shape.w});
    OnnxValue given = onnx_node(g, "Shape", {like.value}),
              example = onnx_ints(g, {1, like.shape.c, like.shape.h, like.shape.w});
    OnnxValue product = onnx_node(g, "Mul", {given, onnx_ints(g, {1, shape.c, shape.h, shape.w})});
    return onnx_node(g, "Reshape", {x, onnx_node(g, "Div", {product, example})});
}

OnnxValue onnx_transpose(Onnx *g, OnnxValue x, OnnxInts axes)
{
    return onnx_node(g, "Transpose", {x}, {onnx_with_ints("perm", axes)});
}

OnnxValue onnx_slice(Onnx *g, OnnxValue x, int axis, int first, int count)
{
    return onnx_node(g, "Slice", {x, onnx_ints(g, {first}), onnx_ints(g, {first + count}), onnx_ints(g, {axis})});
}

OnnxValue onnx_affine(Onnx *g, OnnxValue x, float factor, float offset)
{
    if (factor != 1) x = onnx_node(g, "Mul", {x, onnx_scalar(g, factor)});
    return offset != 0 ? onnx_node(g, "Add", {x, onnx_scalar(g, offset)}) : x;
}

OnnxValue onnx_fit(Onnx *g, OnnxTensor x, Shape shape)
{
    int c = shape.c - x.shape.c, h = shape.h - x.shape.h, w = shape.w - x.shape.w;
    if (c < 0) x.value = onnx_slice(g, x.value, ONNX_CHANNELS, 0, shape.c);
    if (h < 0) x.value = onnx_slice(g, x.value, ONNX_ROWS, 0, g->dynamic ? h : shape.h);  // counted from the end
    if (w < 0) x.value = onnx_slice(g, x.value, ONNX_COLUMNS, 0, g->dynamic ? w : shape.w);
    if (c <= 0 && h <= 0 && w <= 0) return x.value;
    return onnx_node(g, "Pad", {x.value, onnx_ints(g, {0, 0, 0, 0, 0, max_int(c, 0), max_int(h, 0), max_int(w, 0)})});
}

static OnnxTensor finer(Onnx *g, const Resample &r, OnnxTensor x)
{
    const float factors[] = {1, 1, (float)r.factor, (float)r.factor};
    Shape fine = {x.shape.h * r.factor, x.shape.w * r.factor, x.shape.c};
    OnnxValue y = onnx_node(g, "Resize", {x.value, "", onnx_floats32(g, factors, {COUNT_OF(factors)})},
                            {onnx_with_text("mode", "nearest"), onnx_with_text("nearest_mode", "floor"),
                             onnx_with_text("coordinate_transformation_mode", "asymmetric")});
    if (r.block == r.factor) return {onnx_affine(g, y, r.scale, 0), fine};
    if (g->dynamic)
        layer_fail(g->layer, g->err, "adds a smaller layer, which -dynamic cannot express; leave that flag out");
    float *mask = ARENA_NEW(&g->arena, float, (size_t)fine.h *fine.w, g->err);
    for (int i = 0; mask && i < fine.h * fine.w; i++)
        mask[i] = i / fine.w % r.factor < r.block && i % fine.w % r.factor < r.block ? r.scale : 0;
    return {onnx_node(g, "Mul", {y, onnx_floats(g, mask, {1, 1, fine.h, fine.w})}), fine};
}

static OnnxTensor coarser(Onnx *g, const Resample &r, OnnxTensor x)
{
    OnnxValue means = onnx_node(
        g, "AveragePool", {x.value},
        {onnx_with_ints("kernel_shape", {r.block, r.block}), onnx_with_ints("strides", {r.factor, r.factor})});
    return {onnx_affine(g, means, r.scale * (float)(r.block * r.block), 0),
            {(x.shape.h - r.block) / r.factor + 1, (x.shape.w - r.block) / r.factor + 1, x.shape.c}};
}

OnnxValue onnx_resample(Onnx *g, const Resample &r, OnnxTensor x, Shape shape)
{
    return onnx_fit(g, shape.w > x.shape.w ? finer(g, r, x) : coarser(g, r, x), shape);
}

// ---------------------------------------------------------------- convolutions and activations

static float vector_at(const Onnx *g, int param, int index, float absent)
{
    return param == NO_PARAM ? absent : g->params[g->layout->params[param].offset + index];
}

static void fold(const Onnx *g, const Param *p, const Epilogue *epilogue, float *weights, float *biases)
{
    for (int filter = 0; filter < p->filters; filter++) {
        float factor = vector_at(g, epilogue->scales, filter, 1);
        if (epilogue->variances != NO_PARAM)
            factor *= inverse_deviation(vector_at(g, epilogue->variances, filter, 1), epilogue->batchnorm.epsilon);
        biases[filter] = vector_at(g, epilogue->biases, filter, 0) - factor * vector_at(g, epilogue->means, filter, 0);
        for (int channel = 0; channel < p->channels; channel++)
            for (int tap = 0; tap < p->taps; tap++)
                *weights++ = factor * g->params[param_position(p, filter, channel, tap)];
    }
}

OnnxValue onnx_convolution(Onnx *g, OnnxValue x, int weights, const Epilogue *epilogue, OnnxAttributes attributes)
{
    const Param *p = &g->layout->params[weights];
    int64_t side = lround(sqrt(p->taps));
    Arena scratch = {};
    float *folded = ARENA_NEW(&scratch, float, param_values(p), g->err);
    float *biases = ARENA_NEW(&scratch, float, p->filters, g->err);
    if (folded && biases) fold(g, p, epilogue, folded, biases);
    OnnxValue y = onnx_node(
        g, "Conv",
        {x, onnx_floats(g, folded, {p->filters, p->channels, side, side}), onnx_floats(g, biases, {p->filters})},
        attributes);
    arena_free(&scratch);
    return y;
}

static OnnxValue leaky(Onnx *g, OnnxValue x, float leak)
{
    return onnx_node(g, "LeakyRelu", {x}, {onnx_with_float("alpha", leak)});
}

// As clipped_curve.
static OnnxValue clipped(Onnx *g, OnnxValue x, float low, float high, float slope, float offset, float outer)
{
    OnnxValue inner = onnx_node(g, "Clip", {x, onnx_scalar(g, low), onnx_scalar(g, high)});
    inner = onnx_affine(g, inner, slope - outer, offset);
    return outer == 0 ? inner : onnx_node(g, "Add", {inner, onnx_affine(g, x, outer, 0)});
}

static OnnxValue gelu(Onnx *g, OnnxValue x)
{
    OnnxValue cubic = onnx_node(g, "Mul", {x, onnx_affine(g, onnx_node(g, "Mul", {x, x}), 0.035677f, 0.797885f)});
    return onnx_node(g, "Mul", {x, onnx_affine(g, onnx_node(g, "Tanh", {cubic}), 0.5f, 0.5f)});
}

static OnnxValue stair(Onnx *g, OnnxValue x)
{
    OnnxValue steps = onnx_node(g, "Floor", {onnx_affine(g, x, 0.5f, 0)});
    OnnxValue rise = onnx_node(g, "Sub", {x, onnx_affine(g, steps, 2, 1)});
    return onnx_node(g, "Add", {steps, onnx_node(g, "Relu", {rise})});
}

static OnnxValue share_of_pixel(Onnx *g, const char *weighing, OnnxValue x)
{
    OnnxValue weights = onnx_node(g, weighing, {x});
    OnnxValue total = onnx_node(g, "ReduceSum", {weights, onnx_ints(g, {ONNX_CHANNELS})});
    return onnx_node(g, "Div", {weights, onnx_affine(g, total, 1, CHANNEL_NORM_EPSILON)});
}

static OnnxValue below_largest(Onnx *g, OnnxValue x)
{
    return onnx_node(g, "Sub", {x, onnx_node(g, "ReduceMax", {x}, {onnx_with_ints("axes", {ONNX_CHANNELS})})});
}

// There is no default, so the compiler tells of an activation that is missing.
OnnxValue onnx_activation(Onnx *g, OnnxValue x, const Epilogue *epilogue)
{
    switch (epilogue->activation) {
    case ACT_LINEAR: break;
    case ACT_LEAKY:
    case ACT_RELIE: return leaky(g, x, activation_leak(epilogue->activation));
    case ACT_RELU: return onnx_node(g, "Relu", {x});
    case ACT_LOGISTIC: return onnx_node(g, "Sigmoid", {x});
    case ACT_SWISH: return onnx_node(g, "Mul", {x, onnx_node(g, "Sigmoid", {x})});
    case ACT_MISH: return onnx_node(g, "Mul", {x, onnx_node(g, "Tanh", {onnx_node(g, "Softplus", {x})})});
    case ACT_HARD_MISH: return onnx_node(g, "Mul", {x, clipped(g, x, -2, 0, 0.5f, 1, 0)});
    case ACT_TANH: return onnx_node(g, "Tanh", {x});
    case ACT_LOGGY: return onnx_affine(g, onnx_node(g, "Sigmoid", {x}), 2, -1);
    case ACT_ELU: return onnx_node(g, "Elu", {x});
    case ACT_SELU: return onnx_affine(g, onnx_node(g, "Elu", {x}, {onnx_with_float("alpha", 1.6732f)}), 1.0507f, 0);
    case ACT_GELU: return gelu(g, x);
    case ACT_RAMP: return onnx_affine(g, leaky(g, x, 0.1f / 1.1f), 1.1f, 0);
    case ACT_RELU6: return clipped(g, x, 0, 6, 1, 0, 0);
    case ACT_PLSE: return clipped(g, x, -4, 4, 0.125f, 0.5f, 0.01f);
    case ACT_HARDTAN: return clipped(g, x, -1, 1, 1, 0, 0);
    case ACT_LHTAN: return clipped(g, x, 0, 1, 1, 0, 0.001f);
    case ACT_STAIR: return stair(g, x);
    case ACT_NORMALIZE: return share_of_pixel(g, "Relu", x);
    case ACT_NORMALIZE_SOFTMAX: return share_of_pixel(g, "Exp", x);
    case ACT_NORMALIZE_SOFTMAX_MAX: return share_of_pixel(g, "Exp", below_largest(g, x));
    }
    return x;
}
