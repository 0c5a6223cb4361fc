#include "layers/finish.h"

#include "kernels/channel_norm.h"

static const Sweeps SWEEPS = {{"batch-norm sums", moments_cpu, moments_gpu, nullptr},
                              {"activate", activate_cpu, activate_gpu, nullptr},
                              {"gradient sums", gradient_sums_cpu, gradient_sums_gpu, nullptr},
                              {"activation gradient", input_gradient_cpu, input_gradient_gpu, nullptr}};
static const Kernel SETTLE_MOMENTS = {"batch-norm statistics", settle_moments_cpu, settle_moments_gpu, nullptr};
static const Kernel SETTLE_GRADIENT = {"bias and scale gradients", settle_gradient_cpu, settle_gradient_gpu, nullptr};
static const Kernel CHANNEL_NORM = {"channel norm", formula_cpu<channel_norm>, channel_norm_gpu, nullptr};
static const Kernel CHANNEL_NORM_GRADIENT = {"channel norm gradient", formula_cpu<channel_norm_gradient>,
                                             channel_norm_gradient_gpu, nullptr};

Finish finish_read(Section *s, Activation fallback)
{
    return {activation_read(s, fallback), NO_PARAM, NO_PARAM, NO_PARAM, NO_PARAM};
}

void finish_declare_biases(Finish *finish, const Layer *l, Section *s, Parser *parser, int channels)
{
    finish->biases = params_add_vector(parser->layout, PARAM_BIASES, l->index, channels, s->arena, s->err);
}

void finish_declare_norm(Finish *finish, const Layer *l, Section *s, Parser *parser, int channels)
{
    finish->scales = params_add_vector(parser->layout, PARAM_SCALES, l->index, channels, s->arena, s->err);
    finish->means = params_add_vector(parser->layout, PARAM_MEANS, l->index, channels, s->arena, s->err);
    finish->variances = params_add_vector(parser->layout, PARAM_VARIANCES, l->index, channels, s->arena, s->err);
}

// The CPU's parts depend on the shape alone, so that sums do not change with the number of threads. A GPU gets as
// many blocks as it holds at once.
static int sweep_parts(const Hardware &hardware, const FinishArgs &a, int channels)
{
    constexpr int CPU_PART_ELEMENTS = 32768, GPU_BLOCKS_PER_PROCESSOR = 2;
    if (hardware.backend == BACKEND_CPU)
        return (int)ceil_div(quad_count(a), max_int(CPU_PART_ELEMENTS / 4 / padded(channels), 4));
    int width = finish_width(channels), tiles = (int)ceil_div(channels, (int64_t)width * LANES);
    int resident = hardware.processors * GPU_BLOCKS_PER_PROCESSOR / (tiles * a.groups);
    return clamp_int(resident, 1, (int)ceil_div(quad_count(a), FINISH_THREADS / width));
}

static Step *add_step(Lowering *lw, const Kernel *kernel, const FinishSaved *saved)
{
    Step *step = plan_step(lw->plan, kernel, &saved->args, sizeof saved->args);
    step->operands = saved->operands;
    return step;
}

static Tensor rows_of_channels(Lowering *lw, const FinishSaved *saved, int rows_per_group)
{
    return plan_tensor(lw->plan, saved->args.groups * rows_per_group, {1, 1, saved->operands.c}, TYPE_F32);
}

static Tensor param_or_none(Lowering *lw, int param)
{
    return param == NO_PARAM ? Tensor{} : lower_param(lw, param);
}

static void measure_statistics(const Finish *finish, Lowering *lw, FinishSaved *saved)
{
    Tensor partials = rows_of_channels(lw, saved, 2 * saved->args.parts);
    add_step(lw, &saved->sweeps->moments, saved)->operands.out[0] = partials;

    Operands *o = &add_step(lw, &SETTLE_MOMENTS, saved)->operands;
    o->in[FINISH_X] = partials;
    o->in[SETTLE_PASS] = lw->pass;
    o->out[0] = lower_param_gradient(lw, finish->means);
    o->out[1] = lower_param_gradient(lw, finish->variances);
    o->out[SETTLE_MEANS] = saved->operands.in[FINISH_MEANS] = rows_of_channels(lw, saved, 1);
    o->out[SETTLE_VARIANCES] = saved->operands.in[FINISH_VARIANCES] = rows_of_channels(lw, saved, 1);
}

FinishInput finish_input(Tensor x)
{
    return {x, &SWEEPS, {}, 0, 0};
}

void finish_forward(const Finish *finish, Lowering *lw, Flow *flow, FinishInput input, FinishSaved *saved)
{
    Shape shape = flow->shape;
    bool measures = finish->scales != NO_PARAM && lw->training && !flow->frozen;
    bool across_channels = finish->activation >= ACT_NORMALIZE;
    FinishArgs *a = &saved->args;
    a->activation = across_channels ? ACT_LINEAR : finish->activation;
    a->groups = measures ? lw->images / lw->mini_batch : 1;
    a->pixels = clamp_int((int64_t)lw->images / a->groups * shape.h * shape.w, 1, INT32_MAX - 3);
    a->parts = sweep_parts(lw->plan->hardware, *a, shape.c);
    a->mini_batches_per_update = lw->mini_batches_per_update;
    a->size = input.size;
    a->stride = input.stride;
    saved->sweeps = input.sweeps;

    Operands *o = &saved->operands;
    *o = {lw->images, shape.h, shape.w, shape.c, {input.x}, {}, {}, {}};
    o->in[FINISH_WEIGHTS] = input.weights;
    if (measures) {
        measure_statistics(finish, lw, saved);
    } else {
        o->in[FINISH_MEANS] = param_or_none(lw, finish->means);
        o->in[FINISH_VARIANCES] = param_or_none(lw, finish->variances);
    }
    o->in[FINISH_SCALES] = param_or_none(lw, finish->scales);
    o->in[FINISH_BIASES] = param_or_none(lw, finish->biases);

    saved->activated = lower_tensor(lw, flow->shape);
    Step *step = add_step(lw, &saved->sweeps->activate, saved);
    step_yield(step, saved->activated);
    step->pools = activation_is_leaky(a->activation);
    if (across_channels)
        lower_formula(lw, &CHANNEL_NORM, &finish->activation, sizeof finish->activation, saved->activated, flow->shape);
    flow_yield(lw, flow);
}

// Returns the correction that batch norm makes to the gradient of x, if there is one.
static Tensor parameter_gradients(const Finish *finish, Lowering *lw, const FinishSaved *saved, const Slices &terms)
{
    Tensor partials = rows_of_channels(lw, saved, 2 * saved->args.parts);
    Operands *o = &add_step(lw, &saved->sweeps->gradient_sums, saved)->operands;
    o->terms = terms;
    o->out[0] = partials;

    o = &add_step(lw, &SETTLE_GRADIENT, saved)->operands;
    o->in[FINISH_X] = partials;
    o->out[0] = lower_param_gradient(lw, finish->biases);
    if (finish->scales != NO_PARAM) {
        o->out[1] = lower_param_gradient(lw, finish->scales);
        o->out[SETTLE_CORRECTION] = rows_of_channels(lw, saved, 2);
    }
    return o->out[SETTLE_CORRECTION];
}

static Slices activated_gradient(const Finish *finish, Lowering *lw, Flow *flow, const FinishSaved *saved)
{
    if (finish->activation < ACT_NORMALIZE) return flow_terms(lw, flow);
    Tensor gradient = lower_formula(lw, &CHANNEL_NORM_GRADIENT, &finish->activation, sizeof finish->activation,
                                    flow_gradient(lw, flow), flow->shape);
    lower_last_step(lw)->operands.in[1] = saved->activated;
    return {1, {{gradient, 0, false}}};
}

Tensor finish_backward(const Finish *finish, Lowering *lw, Flow *flow, const FinishSaved *saved, Tensor result)
{
    Slices terms = activated_gradient(finish, lw, flow, saved);
    Tensor correction = finish->biases == NO_PARAM ? Tensor{} : parameter_gradients(finish, lw, saved, terms);
    Operands *o = &add_step(lw, &saved->sweeps->gradient, saved)->operands;
    o->in[FINISH_CORRECTION] = correction;
    o->terms = terms;
    return o->out[0] = result;
}

void finish_activate(const Finish *finish, Lowering *lw, Flow *flow, Tensor x, FinishSaved *saved)
{
    if (finish->activation == ACT_LINEAR) return flow_yield(lw, flow);
    finish_forward(finish, lw, flow, finish_input(x), saved);
}

Tensor finish_activate_back(const Finish *finish, Lowering *lw, Flow *flow, const FinishSaved *saved)
{
    if (finish->activation == ACT_LINEAR) return flow_gradient(lw, flow);
    return finish_backward(finish, lw, flow, saved, lower_tensor(lw, flow->shape));
}
