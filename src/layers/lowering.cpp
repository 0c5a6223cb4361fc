#include "layers/lowering.h"

#include <algorithm>

#include "kernels/sum.h"

Tensor lower_tensor(Lowering *lw, Shape shape)
{
    return plan_tensor(lw->plan, lw->images, shape, lw->type);
}

Tensor lower_param(Lowering *lw, int param)
{
    const Param *p = &lw->layout->params[param];
    if (p->role == PARAM_WEIGHTS) return plan_block(lw->plan, BLOCK_WEIGHTS, p->offset, p->size, lw->type);
    return plan_block(lw->plan, BLOCK_PARAMS, p->offset, p->size, TYPE_F32);
}

static Tensor gradient_in_block(Lowering *lw, const Param *p)
{
    if (p->role == PARAM_WEIGHTS) return plan_block(lw->plan, BLOCK_PASS_WEIGHTS, p->offset, p->size, lw->type);
    return plan_block(lw->plan, BLOCK_PASS_VECTORS, p->offset, p->size, TYPE_F32);
}

Tensor lower_param_gradient(Lowering *lw, int param)
{
    const Param *p = &lw->layout->params[param];
    Tensor gradient = gradient_in_block(lw, p);
    if (!p->shared) return gradient;
    GradientShare *shares = ARENA_GROW(&lw->plan->memory, GradientShare, lw->shares, lw->share_count, lw->plan->err);
    if (!shares) return gradient;
    lw->shares = shares;
    shares[lw->share_count] = {param, plan_tensor(lw->plan, 1, {1, 1, gradient.c}, gradient.type)};
    return shares[lw->share_count++].tensor;
}

void lower_shares(Lowering *lw)
{
    static const Kernel ADD = {"shared gradient", formula_cpu<add_scaled>, add_scaled_gpu, nullptr};
    const GradientShare *begin = lw->shares, *end = begin + lw->share_count;
    for (const GradientShare *share = begin; share < end; share++) {
        const Param *p = &lw->layout->params[share->param];
        auto alike = [&](const GradientShare &other) { return other.param == share->param; };
        bool statistic = p->role == PARAM_MEANS || p->role == PARAM_VARIANCES;
        float factor = statistic ? 1 / (float)std::count_if(begin, end, alike) : 1;

        // The layers leave the padding after the last value unwritten.
        Tensor total = gradient_in_block(lw, p);
        total.c = (int)(param_position(p, p->filters - 1, p->channels - 1, p->taps - 1) + 1 - p->offset);
        lower_into(lw, &ADD, &factor, sizeof factor, share->tensor, std::any_of(begin, share, alike) ? total : Tensor{},
                   total);
    }
}

Tensor lower_into(Lowering *lw, const Kernel *kernel, const void *args, size_t args_bytes, Tensor first, Tensor second,
                  Tensor result)
{
    Step *step = plan_step(lw->plan, kernel, args, args_bytes);
    step->operands.in[0] = first;
    step->operands.in[1] = second;
    step_yield(step, result);
    return result;
}

Tensor lower_formula(Lowering *lw, const Kernel *kernel, const void *args, size_t args_bytes, Tensor in, Shape shape)
{
    return lower_into(lw, kernel, args, args_bytes, in, {}, lower_tensor(lw, shape));
}

Step *lower_last_step(Lowering *lw)
{
    return failed(lw->plan->err) ? &lw->plan->spare : &lw->plan->steps[lw->plan->step_count - 1];
}

Tensor lower_sum(Lowering *lw, const Slice *terms, int count, Shape shape, Type type)
{
    Slices some = {};
    for (int next = 0;;) {
        while (some.count < MAX_SLICES && next < count) some.item[some.count++] = terms[next++];
        Tensor sum = plan_tensor(lw->plan, lw->images, shape, type);
        plan_sum(lw->plan, some, sum);
        if (next == count) return sum;
        some = {1, {{sum, 0, false}}};
    }
}

// ---------------------------------------------------------------- forward

Flow *flow_inner(Lowering *lw, const Flow *outer, Shape shape)
{
    Flow *inner = ARENA_NEW(&lw->plan->memory, Flow, 1, lw->plan->err);
    if (!inner) return nullptr;
    *inner = *outer;
    inner->shape = shape;
    return inner;
}

static void add_piece(Lowering *lw, Flow *flow, Piece piece)
{
    Piece *pieces = ARENA_GROW(&lw->plan->memory, Piece, flow->pieces, flow->piece_count, lw->plan->err);
    if (!pieces) return;
    flow->pieces = pieces;
    pieces[flow->piece_count++] = piece;
}

void flow_set_whole(Lowering *lw, Flow *flow, Tensor whole)
{
    add_piece(lw, flow, {whole, 0, -1, 0});
    flow->whole = whole;
}

void flow_yield(Lowering *lw, Flow *flow)
{
    add_piece(lw, flow, {lower_last_step(lw)->operands.results.item[0].tensor, 0, lw->plan->step_count - 1, 0});
}

void flow_append(Lowering *lw, Flow *to, const Flow *from, int first, int count)
{
    const Piece *last = to->piece_count ? &to->pieces[to->piece_count - 1] : nullptr;
    int to_first = last ? last->first + last->tensor.c : 0;
    for (int i = 0; i < from->piece_count; i++) {
        Piece p = from->pieces[i];
        int begin = max_int(first, p.first), end = min_int(first + count, p.first + p.tensor.c);
        if (begin >= end) continue;
        Tensor part = tensor_channels(p.tensor, begin - p.first, end - begin);
        add_piece(lw, to, {part, to_first + begin - first, p.writer, p.writer_first + begin - p.first});
    }
    if (first == 0 && count == from->shape.c && count == to->shape.c) to->whole = from->whole;
}

// Whether the piece can be written in whole vectors without touching its neighbours or leaving rubbish in padding.
static bool piece_is_aligned(const Lowering *lw, const Flow *flow, const Piece &p)
{
    if (p.first % LANES || p.writer_first % LANES) return false;
    if (p.tensor.c % LANES == 0) return true;
    return p.first + p.tensor.c == flow->shape.c && p.writer >= 0 &&
           p.writer_first + p.tensor.c == lw->plan->steps[p.writer].operands.c;
}

static bool pieces_are_aligned(const Lowering *lw, const Flow *flow)
{
    return std::all_of(flow->pieces, flow->pieces + flow->piece_count,
                       [&](const Piece &p) { return piece_is_aligned(lw, flow, p); });
}

static void add_result(Lowering *lw, const Piece &p, Tensor whole, bool pooled)
{
    Slices *results = &lw->plan->steps[p.writer].operands.results;
    results->item[results->count++] = {tensor_channels(whole, p.first, p.tensor.c), p.writer_first, pooled};
}

static Tensor gather(Lowering *lw, const Flow *flow, Type type)
{
    Slice *terms = ARENA_NEW(&lw->plan->memory, Slice, flow->piece_count + 1, lw->plan->err);
    if (failed(lw->plan->err)) return {};
    for (int i = 0; i < flow->piece_count; i++) terms[i] = {flow->pieces[i].tensor, flow->pieces[i].first, false};
    if (!pieces_are_aligned(lw, flow)) return lower_sum(lw, terms, flow->piece_count, flow->shape, type);

    Tensor whole = plan_tensor(lw->plan, lw->images, flow->shape, type);
    for (int i = 0; i < flow->piece_count; i++) {
        const Piece &p = flow->pieces[i];
        if (p.writer >= 0 && lw->plan->steps[p.writer].operands.results.count < MAX_SLICES)
            add_result(lw, p, whole, false);
        else
            plan_sum(lw->plan, {1, {{p.tensor, 0, false}}}, tensor_channels(whole, p.first, p.tensor.c));
    }
    return whole;
}

// A part of a buffer can look like one with padding, so only the writer can tell.
static bool is_one_buffer(const Lowering *lw, const Flow *flow)
{
    if (flow->piece_count != 1 || failed(lw->plan->err)) return false;
    const Piece &p = flow->pieces[0];
    return p.writer >= 0 && p.tensor.c == lw->plan->steps[p.writer].operands.c;
}

Tensor flow_whole(Lowering *lw, Flow *flow)
{
    if (!flow->whole.buffer)
        flow->whole = is_one_buffer(lw, flow) ? flow->pieces[0].tensor : gather(lw, flow, lw->type);
    return flow->whole;
}

Tensor flow_wide(Lowering *lw, Flow *flow)
{
    return lw->type == TYPE_F32 ? flow_whole(lw, flow) : gather(lw, flow, TYPE_F32);
}

bool flow_pool(Lowering *lw, const Flow *flow, Tensor pooled)
{
    if (failed(lw->plan->err) || !pieces_are_aligned(lw, flow)) return false;
    const Piece *begin = flow->pieces, *end = begin + flow->piece_count;
    for (const Piece *p = begin; p < end; p++) {
        if (p->writer < 0 || !lw->plan->steps[p->writer].pools) return false;
        int64_t wanted = std::count_if(begin, end, [&](const Piece &other) { return other.writer == p->writer; });
        if (lw->plan->steps[p->writer].operands.results.count + wanted > MAX_SLICES) return false;
    }
    for (const Piece *p = begin; p < end; p++) add_result(lw, *p, pooled, true);
    return true;
}

// ---------------------------------------------------------------- backward

void flow_add_term(Lowering *lw, Flow *flow, Slice term)
{
    if (!flow->learns) return;
    Slice *terms = ARENA_GROW(&lw->plan->memory, Slice, flow->terms, flow->term_count, lw->plan->err);
    if (!terms) return;
    flow->terms = terms;
    terms[flow->term_count++] = term;
}

void flow_add_gradient(Lowering *lw, Flow *flow, Tensor gradient)
{
    flow_add_term(lw, flow, {gradient, 0, false});
}

void flow_pass_back(Lowering *lw, Flow *to, int to_first, const Flow *from, int first, int count)
{
    for (int i = 0; i < from->term_count; i++) {
        Slice t = from->terms[i];
        int begin = max_int(first, t.first), end = min_int(first + count, t.first + t.tensor.c);
        if (begin >= end) continue;
        Tensor part = tensor_channels(t.tensor, begin - t.first, end - begin);
        flow_add_term(lw, to, {part, to_first + begin - first, t.pooled});
    }
}

// A ragged end is fine where the gradient itself ends, as kernels ignore the lanes beyond that.
static bool term_is_aligned(const Flow *flow, const Slice &t)
{
    return slice_starts_aligned(t) && (t.tensor.c % LANES == 0 || t.first + t.tensor.c == flow->shape.c);
}

// Replaces the plain terms by their sum. Pooled ones are aligned and few, since each was one of a step's results.
static void merge_terms(Lowering *lw, Flow *flow)
{
    int pooled = 0;
    for (int i = 0; i < flow->term_count; i++)
        if (flow->terms[i].pooled) std::swap(flow->terms[pooled++], flow->terms[i]);
    Tensor sum = lower_sum(lw, flow->terms + pooled, flow->term_count - pooled, flow->shape, lw->type);
    flow->term_count = pooled;
    flow_add_gradient(lw, flow, sum);
}

Slices flow_terms(Lowering *lw, Flow *flow)
{
    bool aligned = std::all_of(flow->terms, flow->terms + flow->term_count,
                               [&](const Slice &t) { return term_is_aligned(flow, t); });
    if (!aligned || flow->term_count > MAX_SLICES) merge_terms(lw, flow);
    Slices terms = {flow->term_count, {}};
    std::copy_n(flow->terms, flow->term_count, terms.item);
    return terms;
}

Tensor flow_gradient(Lowering *lw, Flow *flow)
{
    const Slice &t = flow->terms[0];
    if (flow->term_count > 1 || t.tensor.c != flow->shape.c || !slice_starts_aligned(t)) merge_terms(lw, flow);
    return flow->terms[0].tensor;
}
