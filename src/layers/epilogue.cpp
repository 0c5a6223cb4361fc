#include "layers/epilogue.h"

#include "kernels/channel_norm.h"

static const Kernel MOMENTS = {"batch-norm sums", moments_cpu, moments_gpu, nullptr};
static const Kernel ACTIVATE = {"activate", activate_cpu, activate_gpu, nullptr};
static const Kernel GRADIENT_SUMS = {"gradient sums", gradient_sums_cpu, gradient_sums_gpu, nullptr};
static const Kernel INPUT_GRADIENT = {"activation gradient", input_gradient_cpu, input_gradient_gpu, nullptr};
static const Kernel FINALIZE_MOMENTS = {"batch-norm statistics", finalize_moments_cpu, finalize_moments_gpu, nullptr};
static const Kernel FINALIZE_GRADIENT = {"bias and scale gradients", finalize_gradient_cpu, finalize_gradient_gpu,
                                         nullptr};
static const Kernel CHANNEL_NORM = {"channel norm", elementwise_cpu<channel_norm>, channel_norm_gpu, nullptr};
static const Kernel CHANNEL_NORM_GRADIENT = {"channel norm gradient", elementwise_cpu<channel_norm_gradient>,
                                             channel_norm_gradient_gpu, nullptr};

Epilogue epilogue_read(Section *s, Activation fallback)
{
    return {activation_read(s, fallback), NO_PARAM, NO_PARAM, NO_PARAM, NO_PARAM};
}

void epilogue_declare_biases(Epilogue *epilogue, const Layer *l, Section *s, Parser *parser, int channels)
{
    epilogue->biases = params_add_vector(parser->layout, PARAM_BIASES, l->index, channels, s->arena, s->err);
}

void epilogue_declare_batchnorm(Epilogue *epilogue, const Layer *l, Section *s, Parser *parser, int channels)
{
    epilogue->batchnorm = parser->batchnorm;
    epilogue->scales = params_add_vector(parser->layout, PARAM_SCALES, l->index, channels, s->arena, s->err);
    epilogue->means = params_add_vector(parser->layout, PARAM_MEANS, l->index, channels, s->arena, s->err);
    epilogue->variances = params_add_vector(parser->layout, PARAM_VARIANCES, l->index, channels, s->arena, s->err);
    if (epilogue->variances != NO_PARAM)
        parser->layout->params[epilogue->variances].mean = parser->batchnorm.first_variance;
}

// The CPU's parts depend on the shape alone, so that sums do not change with the number of threads. A GPU gets as
// many blocks as it holds at once.
static int batchnorm_parts(const Hardware &hardware, const EpilogueArgs &a, int channels)
{
    constexpr int CPU_PART_ELEMENTS = 32768;
    if (hardware.backend == BACKEND_CPU)
        return (int)ceil_div(quad_count(a), max_int(CPU_PART_ELEMENTS / 4 / padded(channels), 4));
    int tiles = (int)ceil_div(channels, (int64_t)a.width * LANES);
    int resident = hardware.processors * EPILOGUE_BLOCKS_PER_PROCESSOR / (tiles * a.groups);
    return clamp_int(resident, 1, (int)ceil_div(quad_count(a), EPILOGUE_THREADS / a.width));
}

static Step *add_step(PlanBuilder *builder, const Kernel *kernel, const EpilogueSaved *saved)
{
    Step *step = plan_step(builder->plan, kernel, &saved->args, sizeof saved->args);
    step->operands = saved->operands;
    return step;
}

static Tensor rows_of_channels(PlanBuilder *builder, const EpilogueSaved *saved, int rows_per_group)
{
    return plan_tensor(builder->plan, saved->args.groups * rows_per_group, {1, 1, saved->operands.c}, TYPE_F32);
}

static Tensor param_or_none(PlanBuilder *builder, int param)
{
    return param == NO_PARAM ? Tensor{} : param_tensor(builder, param);
}

// Appends a step that reads these partial sums in place of x, however many parts they have.
static Operands *add_finalize(PlanBuilder *builder, const Kernel *kernel, EpilogueSaved saved, Tensor partials)
{
    saved.args.parts = partials.n / (2 * saved.args.groups);
    saved.operands.in[EPILOGUE_X] = partials;
    return &add_step(builder, kernel, &saved)->operands;
}

static void measure_statistics(const Epilogue *epilogue, PlanBuilder *builder, EpilogueSaved *saved, Tensor partials)
{
    if (!partials.buffer) {
        partials = rows_of_channels(builder, saved, 2 * saved->args.parts);
        add_step(builder, &MOMENTS, saved)->operands.out[0] = partials;
    }
    Operands *o = add_finalize(builder, &FINALIZE_MOMENTS, *saved, partials);
    o->in[FINALIZE_MICRO_BATCH] = builder->micro_batch;
    o->out[0] = param_gradient_tensor(builder, epilogue->means);
    o->out[1] = param_gradient_tensor(builder, epilogue->variances);
    o->out[FINALIZE_MEANS] = saved->operands.in[EPILOGUE_MEANS] = rows_of_channels(builder, saved, 1);
    o->out[FINALIZE_VARIANCES] = saved->operands.in[EPILOGUE_VARIANCES] = rows_of_channels(builder, saved, 1);
}

int epilogue_mini_batches(const Epilogue *epilogue, const PlanBuilder *builder, const Node *node)
{
    return epilogue->scales != NO_PARAM && builder->training && !node->frozen ? builder->images / builder->mini_batch
                                                                              : 0;
}

bool epilogue_only_shifts(const Epilogue *epilogue)
{
    return epilogue->scales == NO_PARAM && epilogue->activation == ACT_LINEAR;
}

EpilogueInput epilogue_input(Tensor x)
{
    return {x, &ACTIVATE, {}, 0, 0, {}};
}

void epilogue_forward(const Epilogue *epilogue, PlanBuilder *builder, Node *node, EpilogueInput input,
                      EpilogueSaved *saved)
{
    Shape shape = node->shape;
    int mini_batches = epilogue_mini_batches(epilogue, builder, node);
    bool across_channels = epilogue->activation >= ACT_NORMALIZE;
    EpilogueArgs *a = &saved->args;
    a->activation = across_channels ? ACT_LINEAR : epilogue->activation;
    a->leak = activation_leak(a->activation);
    a->groups = max_int(mini_batches, 1);
    a->pixels = clamp_int((int64_t)builder->images / a->groups * shape.h * shape.w, 1, INT32_MAX - 3);
    a->width = epilogue_width(shape.c);
    a->parts = batchnorm_parts(builder->plan->hardware, *a, shape.c);
    a->mini_batches_per_update = builder->mini_batches_per_update;
    a->size = input.size;
    a->stride = input.stride;
    a->epsilon = epilogue->batchnorm.epsilon;
    a->momentum = (float)epilogue->batchnorm.momentum;
    a->running_decay = (float)(1 - epilogue->batchnorm.momentum);

    Operands *o = &saved->operands;
    *o = {builder->images, shape.h, shape.w, shape.c, {input.x}, {}, {}, {}};
    o->in[EPILOGUE_WEIGHTS] = input.weights;
    if (mini_batches) {
        measure_statistics(epilogue, builder, saved, input.moments);
    } else {
        o->in[EPILOGUE_MEANS] = param_or_none(builder, epilogue->means);
        o->in[EPILOGUE_VARIANCES] = param_or_none(builder, epilogue->variances);
    }
    o->in[EPILOGUE_SCALES] = param_or_none(builder, epilogue->scales);
    o->in[EPILOGUE_BIASES] = param_or_none(builder, epilogue->biases);

    saved->activated = activation_tensor(builder, node->shape);
    Step *step = add_step(builder, input.activate, saved);
    step_yield(step, saved->activated);
    step->operands.out[1] = input.scratch;
    step->adds = true;
    step->pools = activation_is_leaky(a->activation) && !epilogue_only_shifts(epilogue);
    if (across_channels)
        emit_elementwise(builder, &CHANNEL_NORM, &epilogue->activation, sizeof epilogue->activation, saved->activated,
                         node->shape);
    node_set_output(builder, node);
}

Tensor epilogue_finalize_gradient(const Epilogue *epilogue, PlanBuilder *builder, const EpilogueSaved *saved,
                                  Tensor partials)
{
    Operands *o = add_finalize(builder, &FINALIZE_GRADIENT, *saved, partials);
    o->out[0] = param_gradient_tensor(builder, epilogue->biases);
    if (epilogue->scales != NO_PARAM) {
        o->out[1] = param_gradient_tensor(builder, epilogue->scales);
        o->out[FINALIZE_CORRECTION] = rows_of_channels(builder, saved, 2);
    }
    return o->out[FINALIZE_CORRECTION];
}

static Slices activated_gradient(const Epilogue *epilogue, PlanBuilder *builder, Node *node, const EpilogueSaved *saved)
{
    if (epilogue->activation < ACT_NORMALIZE) return node_terms(builder, node);
    Tensor gradient = emit_elementwise(builder, &CHANNEL_NORM_GRADIENT, &epilogue->activation,
                                       sizeof epilogue->activation, node_gradient(builder, node), node->shape);
    last_step_of(builder)->operands.in[1] = saved->activated;
    return {1, {{gradient, 0, false}}};
}

// Of a layer that only shifts. The gradient of y stands in for x, so that the sums read one tensor.
static EpilogueSaved without_x(PlanBuilder *builder, Node *node, EpilogueSaved saved)
{
    saved.operands.in[EPILOGUE_WEIGHTS] = {};
    saved.operands.in[EPILOGUE_X] = node_gradient_tensor(builder, node);
    return saved;
}

Operands epilogue_backward_operands(const Epilogue *epilogue, PlanBuilder *builder, Node *node,
                                    const EpilogueSaved *saved)
{
    Operands o = saved->operands;
    o.terms = activated_gradient(epilogue, builder, node, saved);
    return o;
}

Operands epilogue_parameter_gradients(const Epilogue *epilogue, PlanBuilder *builder, Node *node,
                                      const EpilogueSaved *forward)
{
    EpilogueSaved saved = epilogue_only_shifts(epilogue) ? without_x(builder, node, *forward) : *forward;
    Operands o = epilogue_backward_operands(epilogue, builder, node, &saved);
    if (epilogue->biases == NO_PARAM) return o;
    Tensor partials = rows_of_channels(builder, &saved, 2 * saved.args.parts);
    Step *sums = add_step(builder, &GRADIENT_SUMS, &saved);
    sums->operands.terms = o.terms;
    sums->operands.out[0] = partials;
    sums->keeps_sum = true;
    o.in[EPILOGUE_CORRECTION] = epilogue_finalize_gradient(epilogue, builder, &saved, partials);
    return o;
}

Tensor epilogue_backward(const Epilogue *epilogue, PlanBuilder *builder, Node *node, const EpilogueSaved *saved)
{
    Operands o = epilogue_parameter_gradients(epilogue, builder, node, saved);
    if (epilogue_only_shifts(epilogue)) return o.in[EPILOGUE_X];
    o.out[0] = activation_tensor(builder, node->shape);
    Step *step = add_step(builder, &INPUT_GRADIENT, saved);
    step->operands = o;
    step->in_place = true;
    step->overwritten = EPILOGUE_X;
    return o.out[0];
}

void epilogue_activate(const Epilogue *epilogue, PlanBuilder *builder, Node *node, Tensor x, EpilogueSaved *saved)
{
    if (epilogue->activation == ACT_LINEAR) return node_set_output(builder, node);
    epilogue_forward(epilogue, builder, node, epilogue_input(x), saved);
}

Tensor epilogue_activate_back(const Epilogue *epilogue, PlanBuilder *builder, Node *node, const EpilogueSaved *saved)
{
    if (epilogue->activation == ACT_LINEAR) return node_gradient(builder, node);
    return epilogue_backward(epilogue, builder, node, saved);
}
