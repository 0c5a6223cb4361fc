// [maxpool]
#include "layers/maxpool.h"

#include <stdio.h>

#include "layers/lowering.h"

static const Kernel POOL = {"maxpool", formula_cpu<maxpool_forward>, maxpool_forward_gpu, nullptr};
static const Kernel POOL_GRADIENT = {"maxpool gradient", formula_cpu<maxpool_backward>, maxpool_backward_gpu, nullptr};
static const Kernel DEPTH = {"depth maxpool", formula_cpu<depthpool_forward>, depthpool_forward_gpu, nullptr};
static const Kernel DEPTH_GRADIENT = {"depth maxpool gradient", formula_cpu<depthpool_backward>, depthpool_backward_gpu,
                                      nullptr};

struct Maxpool {
    int size, stride_x, stride_y;
    int padding;         // of both sides together
    int depth_channels;  // not 0: pools across channels instead, down to this many
};

struct Stage {
    Window window;
    Shape in;
    Tensor winners;
};

// No stages: the steps that wrote the input did the pooling.
struct MaxpoolSaved {
    Stage stages[2];
    int stage_count;
};

static void parse(Layer *l, Section *s, Parser *parser)
{
    Maxpool *pool = LAYER_STATE(Maxpool, l, s);
    if (!pool) return;
    int stride = section_int(s, "stride", 1, 1, MAX_WINDOW_TAPS);
    pool->stride_x = section_int(s, "stride_x", stride, 1, MAX_WINDOW_TAPS);
    pool->stride_y = section_int(s, "stride_y", stride, 1, MAX_WINDOW_TAPS);
    pool->size = section_int(s, "size", stride, 1, MAX_WINDOW_TAPS);
    pool->padding = section_int(s, "padding", pool->size - 1, 0, 2 * MAX_WINDOW_TAPS);
    int given = layer_input_shape(l, parser).c;
    int channels = section_int(s, "out_channels", 1, 1, given ? given : MAX_CHANNELS);
    pool->depth_channels = section_flag(s, "maxpool_depth", false) ? channels : 0;
    layer_refuse(s, "antialiasing");
}

static bool shape(const Layer *l, const Shape *in, Shape *out, Error *err)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    int room_y = in->h + pool->padding - pool->size, room_x = in->w + pool->padding - pool->size;
    if (pool->depth_channels)
        *out = {in->h, in->w, pool->depth_channels};
    else if (room_y >= 0 && room_x >= 0)
        *out = {room_y / pool->stride_y + 1, room_x / pool->stride_x + 1, in->c};
    else
        return layer_fail(l, err, "size=%d does not fit its %d x %d input", pool->size, in->w, in->h);
    return true;
}

static bool halves(const Maxpool *pool, Shape in)
{
    return pool->size == 2 && pool->stride_x == 2 && pool->stride_y == 2 && pool->padding < 2 && in.h % 2 == 0 &&
           in.w % 2 == 0;
}

static Tensor add_stage(Lowering *lw, const Flow *flow, MaxpoolSaved *saved, Window window, Tensor in, Shape out)
{
    Tensor winners = flow->learns ? plan_tensor(lw->plan, lw->images, out, TYPE_BYTE) : Tensor{};
    Tensor result = lower_formula(lw, &POOL, &window, sizeof window, in, out);
    lower_last_step(lw)->operands.out[0] = winners;
    saved->stages[saved->stage_count++] = {window, {in.h, in.w, in.c}, winners};
    return result;
}

static void forward(const Layer *l, Lowering *lw)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    Flow *flow = flow_of(l, lw), *in = input_flow(l, lw, 0);
    MaxpoolSaved *saved = LOWER_SAVED(MaxpoolSaved, l, lw);
    if (!saved) return;
    int size = pool->size, lead = pool->padding / 2;
    if (pool->depth_channels) {
        lower_formula(lw, &DEPTH, nullptr, 0, flow_whole(lw, in), flow->shape);
    } else if (Tensor pooled = lower_tensor(lw, flow->shape); halves(pool, in->shape) && flow_pool(lw, in, pooled)) {
        return flow_set_whole(lw, flow, pooled);
    } else if (size <= 3) {
        add_stage(lw, flow, saved, {size, size, pool->stride_y, pool->stride_x, lead, lead}, flow_whole(lw, in),
                  flow->shape);
    } else {
        // Rows, then columns: 2 * size taps instead of size^2, and still the first maximum in row-major order.
        Tensor rows = add_stage(lw, flow, saved, {1, size, 1, pool->stride_x, 0, lead}, flow_whole(lw, in),
                                {in->shape.h, flow->shape.w, flow->shape.c});
        add_stage(lw, flow, saved, {size, 1, pool->stride_y, 1, lead, 0}, rows, flow->shape);
    }
    flow_yield(lw, flow);
}

static void backward(const Layer *l, Lowering *lw)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    Flow *flow = flow_of(l, lw), *in = input_flow(l, lw, 0);
    const MaxpoolSaved *saved = (const MaxpoolSaved *)flow->saved;
    Tensor gradient = flow_gradient(lw, flow);
    if (pool->depth_channels) {
        gradient = lower_formula(lw, &DEPTH_GRADIENT, nullptr, 0, gradient, in->shape);
        lower_last_step(lw)->operands.in[1] = in->whole;
    }
    for (int i = saved->stage_count - 1; i >= 0; i--) {
        const Stage *stage = &saved->stages[i];
        gradient = lower_formula(lw, &POOL_GRADIENT, &stage->window, sizeof stage->window, gradient, stage->in);
        lower_last_step(lw)->operands.in[1] = stage->winners;
    }
    flow_add_term(lw, in, {gradient, 0, !pool->depth_channels && saved->stage_count == 0});
}

static void describe(const Layer *l, char *text, size_t size)
{
    const Maxpool *pool = (const Maxpool *)l->state;
    if (pool->depth_channels)
        snprintf(text, size, "across channels");
    else
        snprintf(text, size, "%d x %d / %d", pool->size, pool->size, pool->stride_x);
}

extern const LayerKind MAXPOOL = {"maxpool", "max", parse, shape, forward, backward, describe};
