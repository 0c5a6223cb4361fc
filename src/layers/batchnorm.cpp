// [batchnorm]: batch norm without a convolution or an activation.
#include "layers/finish.h"

static void parse(Layer *l, Section *s, Parser *parser)
{
    Finish *finish = LAYER_STATE(Finish, l, s);
    if (!finish) return;
    int channels = layer_input_shape(l, parser).c;
    finish->activation = ACT_LINEAR;
    finish_declare_biases(finish, l, s, parser, channels);
    finish_declare_norm(finish, l, s, parser, channels);
}

static void forward(const Layer *l, Lowering *lw)
{
    Tensor x = flow_whole(lw, input_flow(l, lw, 0));
    if (FinishSaved *saved = LOWER_SAVED(FinishSaved, l, lw))
        finish_forward((const Finish *)l->state, lw, flow_of(l, lw), finish_input(x), saved);
}

static void backward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw);
    Tensor dx = finish_backward((const Finish *)l->state, lw, flow, (const FinishSaved *)flow->saved,
                                lower_tensor(lw, flow->shape));
    flow_add_gradient(lw, input_flow(l, lw, 0), dx);
}

extern const LayerKind BATCHNORM = {"batchnorm", nullptr, parse, layer_same_shape, forward, backward};
