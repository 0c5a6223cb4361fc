// [crop]: a window of the input, at its centre or in training at random. The ground truths do not move with it.
#include <float.h>

#include "kernels/crop.h"
#include "layers/plan_builder.h"

struct CropLayer {
    Crop crop;
    int h, w;
};

static void parse(Layer *l, Section *s, Parser *)
{
    CropLayer *state = LAYER_STATE(CropLayer, l, s);
    if (!state) return;
    state->h = section_int(s, "crop_height", 1, 1, MAX_SIDE);
    state->w = section_int(s, "crop_width", 1, 1, MAX_SIDE);
    state->crop = {section_flag(s, "flip", false), !section_flag(s, "noadjust", false), l->index, 0, 0, 0};
    layer_disregard(s, "angle shift");
    const char *const colors[] = {"saturation", "exposure"};
    for (const char *key : colors)
        if (section_float(s, key, 1, 0, FLT_MAX) != 1 && s->strict)
            section_report(s, key, false, "not supported here; training goes on without it, unless [net] has it too");
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const CropLayer *state = (const CropLayer *)l->state;
    *out = {state->h, state->w, in->c};
    return (out->h <= in->h && out->w <= in->w) ||
           layer_fail(l, err, "cannot crop %d x %d from its %d x %d input", out->w, out->h, in->w, in->h);
}

static Tensor add_step(const Layer *l, PlanBuilder *builder, const Kernel *kernel, Tensor in, Shape result)
{
    Crop crop = ((const CropLayer *)l->state)->crop;
    Shape whole = input_node(l, builder, 0)->shape;
    crop.mini_batch = builder->training ? builder->mini_batch : 0;
    crop.spare_y = whole.h - l->out.h;
    crop.spare_x = whole.w - l->out.w;
    return emit_into(builder, kernel, &crop, sizeof crop, in, builder->micro_batch, activation_tensor(builder, result));
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    static const Kernel CROP = {"crop", elementwise_cpu<crop_forward>, crop_forward_gpu, nullptr};
    add_step(l, builder, &CROP, node_tensor(builder, input_node(l, builder, 0)), l->out);
    node_set_output(builder, node_of(l, builder));
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    static const Kernel GRADIENT = {"crop gradient", elementwise_cpu<crop_backward>, crop_backward_gpu, nullptr};
    Node *in = input_node(l, builder, 0);
    node_add_gradient(builder, in,
                      add_step(l, builder, &GRADIENT, node_gradient(builder, node_of(l, builder)), in->shape));
}

extern const LayerKind CROP = {"crop", nullptr, parse, shape, forward, backward};
