// [dropout]
#include <stdio.h>

#include "kernels/dropout.h"
#include "layers/lowering.h"
#include "layers/onnx.h"

constexpr int DEFAULT_BLOCK_SIZE = 7;

struct DropoutLayer {
    Dropout dropout;
    bool blocks;
    int size;             // of the blocks, in pixels
    float relative_size;  // not 0: as a fraction of the plane's shorter side instead
};

static void parse(Layer *l, Section *s, Parser *)
{
    DropoutLayer *state = LAYER_STATE(DropoutLayer, l, s);
    if (!state) return;
    state->dropout = {section_float(s, "probability", 0.2f, 0, 0.999f), l->index};
    state->blocks = section_flag(s, "dropblock", false);
    int size = section_int(s, "dropblock_size_abs", 0, 0, MAX_SIDE);
    float relative_size = section_float(s, "dropblock_size_rel", 0, 0, 1);
    state->size = size ? size : DEFAULT_BLOCK_SIZE;
    state->relative_size = size ? 0 : relative_size;
    l->in_place = true;
}

static Tensor drop_blocks(const DropoutLayer *state, Lowering *lw, Tensor in)
{
    static const Kernel FACTOR = {"dropblock factor", formula_cpu<dropblock_factor>, dropblock_factor_gpu, nullptr};
    static const Kernel DROP = {"dropblock", formula_cpu<dropblock_formula>, dropblock_gpu, nullptr};
    float size = state->relative_size > 0 ? state->relative_size * (float)min_int(in.h, in.w) : (float)state->size;
    Dropblock d = {state->dropout, size, in.h, in.w, in.c, max_int(lw->iterations, 1)};
    Tensor factors =
        lower_into(lw, &FACTOR, &d, sizeof d, {}, lw->pass, plan_tensor(lw->plan, in.n, {1, 1, 1}, TYPE_F32));
    Tensor out = lower_into(lw, &DROP, &d, sizeof d, in, lw->pass, lower_tensor(lw, tensor_shape(in)));
    lower_last_step(lw)->operands.in[2] = factors;
    return out;
}

static Tensor drop(const Layer *l, Lowering *lw, Tensor in)
{
    static const Kernel KERNEL = {"dropout", formula_cpu<dropout_formula>, dropout_gpu, nullptr};
    const DropoutLayer *state = (const DropoutLayer *)l->state;
    if (state->blocks) return drop_blocks(state, lw, in);
    return lower_into(lw, &KERNEL, &state->dropout, sizeof(Dropout), in, lw->pass,
                      lower_tensor(lw, flow_of(l, lw)->shape));
}

static void forward(const Layer *l, Lowering *lw)
{
    Flow *flow = flow_of(l, lw), *in = input_flow(l, lw, 0);
    if (!lw->training) return flow_append(lw, flow, in, 0, in->shape.c);
    drop(l, lw, flow_whole(lw, in));
    flow_yield(lw, flow);
}

static void backward(const Layer *l, Lowering *lw)
{
    flow_add_gradient(lw, input_flow(l, lw, 0), drop(l, lw, flow_gradient(lw, flow_of(l, lw))));
}

static void describe(const Layer *l, char *text, size_t size)
{
    const DropoutLayer *state = (const DropoutLayer *)l->state;
    snprintf(text, size, "%.0f%%%s", 100 * state->dropout.probability, state->blocks ? " in blocks" : "");
}

static OnnxValue to_onnx(const Layer *, const OnnxTensor *in, Onnx *)
{
    return in->value;
}

extern const LayerKind DROPOUT = {"dropout", nullptr, parse, layer_same_shape, forward, backward, describe, to_onnx};
