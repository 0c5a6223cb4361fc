// [dropout]
#include <stdio.h>

#include "kernels/dropout.h"
#include "layers/onnx.h"
#include "layers/plan_builder.h"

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

static Tensor drop_blocks(const DropoutLayer *state, PlanBuilder *builder, Tensor in)
{
    static const Kernel FACTOR = {"dropblock factor", elementwise_cpu<dropblock_factor>, dropblock_factor_gpu, nullptr};
    static const Kernel DROP = {"dropblock", elementwise_cpu<dropblock_op>, dropblock_gpu, nullptr};
    float size = state->relative_size > 0 ? state->relative_size * (float)min_int(in.h, in.w) : (float)state->size;
    Dropblock d = {state->dropout, size, in.h, in.w, in.c, max_int(builder->iterations, 1)};
    Tensor factors = emit_into(builder, &FACTOR, &d, sizeof d, {}, builder->micro_batch,
                               plan_tensor(builder->plan, in.n, {1, 1, 1}, TYPE_F32));
    Tensor out =
        emit_into(builder, &DROP, &d, sizeof d, in, builder->micro_batch, activation_tensor(builder, tensor_shape(in)));
    last_step_of(builder)->operands.in[2] = factors;
    return out;
}

static Tensor drop(const Layer *l, PlanBuilder *builder, Tensor in)
{
    static const Kernel KERNEL = {"dropout", elementwise_cpu<dropout_op>, dropout_gpu, nullptr};
    const DropoutLayer *state = (const DropoutLayer *)l->state;
    if (state->blocks) return drop_blocks(state, builder, in);
    return emit_into(builder, &KERNEL, &state->dropout, sizeof(Dropout), in, builder->micro_batch,
                     activation_tensor(builder, node_of(l, builder)->shape));
}

static void forward(const Layer *l, PlanBuilder *builder)
{
    Node *node = node_of(l, builder), *in = input_node(l, builder, 0);
    if (!builder->training) return node_append(builder, node, in, 0, in->shape.c);
    drop(l, builder, node_tensor(builder, in));
    node_set_output(builder, node);
}

static void backward(const Layer *l, PlanBuilder *builder)
{
    node_add_gradient(builder, input_node(l, builder, 0),
                      drop(l, builder, node_gradient(builder, node_of(l, builder))));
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
