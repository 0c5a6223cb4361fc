// [shortcut]: the activation of the preceding layer plus others. A source with another number of channels adds to
// those that both have; one of another size meets the output at every r-th pixel of the finer grid.
#include <float.h>
#include <stdio.h>

#include "layers/finish.h"
#include "layers/onnx.h"
#include "layers/resample.h"

static void parse(Layer *l, Section *s, Parser *parser)
{
    Finish *finish = LAYER_STATE(Finish, l, s);
    if (!finish) return;
    layer_read_inputs(l, s, parser, "from", true);
    *finish = finish_read(s, ACT_LINEAR);
    layer_refuse(s, "weights_type weights_normalization");
    const char *const factors[] = {"alpha", "beta"};
    for (const char *key : factors)
        if (section_float(s, key, 1, -FLT_MAX, FLT_MAX) != 1) section_fail(s, key, "only 1 is supported");
}

static bool same_size(Shape a, Shape b)
{
    return a.h == b.h && a.w == b.w;
}

static int size_ratio(int a, int b)
{
    return max_int(a, b) / min_int(a, b);
}

static Resample between(Shape a, Shape b)
{
    return {size_ratio(a.w, b.w), 1, 1};
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    *out = in[0];
    for (int i = 1; i < l->input_count; i++) {
        int ratio = size_ratio(in[0].w, in[i].w);
        if (same_size(in[0], in[i]) ||
            (ratio > 1 && ratio == size_ratio(in[0].h, in[i].h) && (in[0].w > in[i].w) == (in[0].h > in[i].h)))
            continue;
        return layer_fail(l, err, "adds layer %d (%d x %d) to layer %d (%d x %d), whose sizes are in no whole ratio",
                          l->inputs[i], in[i].w, in[i].h, l->inputs[0], in[0].w, in[0].h);
    }
    return true;
}

static void forward(const Layer *l, Lowering *lw)
{
    const Finish *finish = (const Finish *)l->state;
    Flow *flow = flow_of(l, lw);
    Slice terms[MAX_INPUTS];
    for (int i = 0; i < l->input_count; i++) {
        Flow *in = input_flow(l, lw, i);
        Shape common = {flow->shape.h, flow->shape.w, min_int(in->shape.c, flow->shape.c)};
        Tensor t = tensor_channels(flow_whole(lw, in), 0, common.c);
        terms[i] = {same_size(in->shape, common) ? t : lower_resample(lw, between(in->shape, common), t, common), 0,
                    false};
    }
    Tensor sum = lower_sum(lw, terms, l->input_count, flow->shape, lw->type);
    if (finish->activation == ACT_LINEAR)
        flow_yield(lw, flow);
    else if (FinishSaved *saved = LOWER_SAVED(FinishSaved, l, lw))
        finish_forward(finish, lw, flow, finish_input(sum), saved);
}

static void backward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw);
    const FinishSaved *saved = (const FinishSaved *)flow->saved;
    Tensor gradient = saved ? finish_backward((const Finish *)l->state, lw, flow, saved, lower_tensor(lw, flow->shape))
                            : flow_gradient(lw, flow);
    for (int i = 0; i < l->input_count; i++) {
        Flow *in = input_flow(l, lw, i);
        Shape common = {in->shape.h, in->shape.w, min_int(in->shape.c, flow->shape.c)};
        Tensor t = tensor_channels(gradient, 0, common.c);
        if (!same_size(common, flow->shape)) t = lower_resample(lw, between(common, flow->shape), t, common);
        flow_add_term(lw, in, {t, 0, false});
    }
}

static void describe(const Layer *l, char *text, size_t size)
{
    snprintf(text, size, "%s", activation_name(((const Finish *)l->state)->activation));
}

static OnnxValue to_onnx(const Layer *l, const OnnxTensor *in, Onnx *g)
{
    OnnxValue sum = in[0].value;
    for (int i = 1; i < l->input_count; i++) {
        OnnxValue term = same_size(in[i].shape, l->out) ? onnx_fit(g, in[i], l->out)
                                                        : onnx_resample(g, between(in[i].shape, l->out), in[i], l->out);
        sum = onnx_node(g, "Add", {sum, term});
    }
    return onnx_activation(g, sum, (const Finish *)l->state);
}

extern const LayerKind SHORTCUT = {"shortcut", nullptr, parse, shape, forward, backward, describe, to_onnx};
