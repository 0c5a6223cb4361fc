#include "train/muon.h"

#include <algorithm>
#include <utility>

#include "conv/matmul.h"
#include "dist/allreduce.h"
#include "net/executor.h"

static const Kernel GATHER = {"Muon momentum", elementwise_cpu<muon_gather_op>, muon_gather_gpu, nullptr};
static const Kernel TRACE = {"Muon norm", elementwise_cpu<muon_trace_op>, muon_trace_gpu, nullptr};
static const Kernel NORMALIZE = {"Muon start", elementwise_cpu<muon_normalize_op>, muon_normalize_gpu, nullptr};
static const Kernel POLYNOMIAL = {"Muon polynomial", elementwise_cpu<muon_polynomial_op>, muon_polynomial_gpu, nullptr};
static const Kernel SCATTER = {"Muon steps", elementwise_cpu<muon_scatter_op>, muon_scatter_gpu, nullptr};

// The work grows with the cube of the filters.
constexpr int MAX_FILTERS = 4096;

// The root mean square of AdamW's steps at a rate of 1, where the gradient is mostly noise.
constexpr float ADAM_STEP_SIZE = 0.2f;

bool muon_takes(const Network *net, const Param *p)
{
    return net->settings.adam.muon && p->hidden && p->filters <= MAX_FILTERS && p->layer >= last_stop(net);
}

static MuonMatrix matrix_of(const Param *p)
{
    float longer_side = (float)max_int(p->filters, p->channels * p->taps);
    return {p->offset, padded(p->filters), p->filter_stride, ADAM_STEP_SIZE * sqrtf(longer_side)};
}

// Matrices of one class form a group. On a GPU, padding costs less than launches do.
static std::pair<int, int> shape_class(const Hardware &hardware, const MuonMatrix &m)
{
    if (hardware.backend == BACKEND_CPU) return {m.rows, m.columns};
    int rows = 64;
    while (rows < m.rows) rows *= 2;
    return {rows, m.columns > 4 * rows};
}

static Tensor add_elementwise(Plan *plan, const Kernel *kernel, Tensor a, Tensor b, Shape shape, Type type)
{
    Tensor result = plan_tensor(plan, a.n, shape, type);
    Step *step = plan_step(plan, kernel, nullptr, 0);
    step->operands.in[0] = a;
    step->operands.in[1] = b;
    step_yield(step, result);
    return result;
}

static Tensor gram_of(Plan *plan, Tensor x, Type type)
{
    return plan_matmul(plan, matrices_of(x), matrix_transposed(matrices_of(x)), type);
}

static Tensor orthogonalize(Plan *plan, Tensor x)
{
    Tensor trace = add_elementwise(plan, &TRACE, gram_of(plan, x, TYPE_F32), {}, {1, 1, LANES}, TYPE_F32);
    x = add_elementwise(plan, &NORMALIZE, x, trace, tensor_shape(x), x.type);
    for (int i = 0; i < NEWTON_SCHULZ_STEPS; i++) {
        Tensor gram = gram_of(plan, x, x.type), square = gram_of(plan, gram, TYPE_F32);
        Tensor factor = add_elementwise(plan, &POLYNOMIAL, gram, square, tensor_shape(gram), x.type);
        x = plan_matmul(plan, matrices_of(factor), matrices_of(x), x.type);
    }
    return x;
}

static void emit_group(Plan *plan, const MuonGroup *group, int count, const Operands &o, Tensor steps)
{
    Shape shape = {1, 0, 0};
    for (const MuonMatrix *m = group->matrices; m < group->matrices + count; m++)
        shape = {1, max_int(shape.w, m->rows), max_int(shape.c, m->columns)};
    Tensor x = plan_tensor(plan, count, shape, steps.type);
    Step *step = plan_step(plan, &GATHER, group, sizeof *group);
    step->operands = o;
    step_yield(step, x);
    x = orthogonalize(plan, x);
    plan_step(plan, &SCATTER, group, sizeof *group)->operands = {count, 1, shape.w, shape.c, {x}, {steps}, {}, {}};
}

Tensor muon_emit(const Network *net, const MicroBatchSpec *spec, Plan *plan, Tensor norm, float max_norm)
{
    const ParamLayout *layout = &net->layout;
    MuonMatrix *matrices = ARENA_NEW(&plan->memory, MuonMatrix, layout->count, plan->err), *end = matrices;
    for (const Param *p = layout->params; matrices && p < layout->params + layout->count; p++)
        if (muon_takes(net, p)) *end++ = matrix_of(p);
    if (end == matrices) return {};
    auto larger = [&](const MuonMatrix &a, const MuonMatrix &b) {
        return shape_class(plan->hardware, a) > shape_class(plan->hardware, b);
    };
    std::stable_sort(matrices, end, larger);

    // fp16 lacks the range for a gradient.
    Type type = spec->type == TYPE_BF16 ? TYPE_BF16 : TYPE_F32;
    Tensor steps = plan_tensor(plan, 1, {1, 1, clamp_int((int64_t)layout->size, 1, INT32_MAX - LANES)}, type);
    if (spec->ranks) plan_clear(plan, steps);
    Operands o = {};
    o.in[MUON_GRADIENT] = param_lines(plan, layout, BLOCK_GRADIENT, TYPE_F32);
    o.in[MUON_NORM] = norm;
    o.in[MUON_MOMENTUM] = param_lines(plan, layout, BLOCK_MOMENTUM, TYPE_F32);
    int first_step = plan->step_count, turn = 0;
    for (MuonMatrix *next = matrices; next < end;) {
        MuonGroup group = {net->settings.adam.beta1, max_norm, {}};
        int count = min_int((int)(std::upper_bound(next, end, *next, larger) - next), MUON_GROUP_SIZE);
        std::copy_n(next, count, group.matrices);
        if (turn++ % ranks_count(spec->ranks) == ranks_index(spec->ranks)) emit_group(plan, &group, count, o, steps);
        next += count;
    }
    for (int i = first_step; i < plan->step_count; i++) plan->steps[i].branches = true;
    if (spec->ranks) plan_allreduce(plan, spec->ranks, steps);
    return steps;
}
