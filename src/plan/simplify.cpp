#include "plan/simplify.h"

#include <algorithm>

// Walks backwards, marking what live steps read. Returns whether this step writes anything that is needed.
static bool prune_step(Step *step, bool *needed)
{
    Slices *results = &step->operands.results;
    Slice *end = std::remove_if(results->item, results->item + results->count,
                                [&](const Slice &result) { return !needed[result.tensor.buffer]; });
    results->count = (int)(end - results->item);

    OperandList list = operand_list(&step->operands);
    bool live = false;
    for (int k = list.first_written; k < list.count; k++) live |= needed[list.tensors[k]->buffer];
    for (int k = 0; live && k < list.first_written; k++) needed[list.tensors[k]->buffer] = true;
    return live;
}

static bool drop_dead_steps(Plan *plan)
{
    bool *needed = ARENA_NEW(&plan->memory, bool, plan->buffer_count, plan->err);
    if (!needed) return false;
    for (int i = 0; i < plan->buffer_count; i++) needed[i] = plan->buffers[i].block || plan->buffers[i].kept;
    for (int i = plan->step_count - 1; i >= 0; i--)
        if (!prune_step(&plan->steps[i], needed)) plan->steps[i].kernel = nullptr;
    Step *end = std::remove_if(plan->steps, plan->steps + plan->step_count, [](const Step &s) { return !s.kernel; });
    plan->step_count = (int)(end - plan->steps);
    return true;
}

static bool covers_result(const Slice &s, const Operands &o)
{
    const Tensor &t = s.tensor;
    return s.first == 0 && !s.pooled && t.c == o.c && t.c % LANES == 0 && t.offset % (LANES * type_bytes(t.type)) == 0;
}

// If `sum` adds one tensor to the result of `step`, which nobody else reads, that tensor; otherwise null.
static const Slice *residual_of(const Step *step, const Step *sum, const int *readers)
{
    const Operands &o = step->operands;
    const Slice *terms = sum->operands.terms.item, &own = o.results.item[0];
    if (!step->adds || o.results.count != 1 || !sum->is_sum || sum->operands.terms.count != 2) return nullptr;
    auto is_own = [&](const Slice &s) {
        return s.tensor.buffer == own.tensor.buffer && s.tensor.offset == own.tensor.offset;
    };
    const Slice *other = is_own(terms[0]) ? &terms[1] : is_own(terms[1]) ? &terms[0] : nullptr;
    if (!other || readers[own.tensor.buffer] != 1 || other->tensor.type != o.in[0].type) return nullptr;
    bool whole =
        sum->operands.c == o.c && covers_result(own, o) && covers_result(terms[0], o) && covers_result(terms[1], o);
    return whole ? other : nullptr;
}

// A shortcut then costs one read, and not a write and two reads.
static bool merge_residuals(Plan *plan)
{
    int *readers = ARENA_NEW(&plan->memory, int, plan->buffer_count, plan->err);
    if (!readers) return false;
    for (int i = 0; i < plan->buffer_count; i++) readers[i] = plan->buffers[i].block || plan->buffers[i].kept;
    for (Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        OperandList list = operand_list(&step->operands);
        for (int k = 0; k < list.first_written; k++) readers[list.tensors[k]->buffer]++;
    }
    for (Step *step = plan->steps; step + 1 < plan->steps + plan->step_count; step++) {
        const Slice *residual = residual_of(step, step + 1, readers);
        if (!residual) continue;
        step->operands.terms = {1, {*residual}};
        step->operands.results = step[1].operands.results;
        step[1].operands.results = {};
    }
    return true;
}

// Whether `step` has the result of `sum` for its only term, and could read the terms of `sum` in its place.
static bool can_take_over(const Step *step, const Step *sum)
{
    const Operands &o = step->operands, &s = sum->operands;
    if (!step->keeps_sum || !sum->is_sum || o.terms.count != 1 || s.results.count != 1 || s.c != o.c) return false;
    const Tensor &result = s.results.item[0].tensor;
    auto is_whole = [&](const Slice &slice) { return covers_result(slice, o) && slice.tensor.type == o.in[0].type; };
    return o.terms.item[0].tensor.buffer == result.buffer && o.terms.item[0].tensor.offset == result.offset &&
           o.in[0].buffer != result.buffer && is_whole(o.terms.item[0]) && is_whole(s.results.item[0]) &&
           std::all_of(s.terms.item, s.terms.item + s.terms.count, is_whole);
}

// The gradients that meet at a shortcut are added up by the first step that reads them, which saves a read.
static void merge_gradient_sums(Plan *plan)
{
    for (Step *sum = plan->steps; sum + 1 < plan->steps + plan->step_count; sum++) {
        if (!can_take_over(sum + 1, sum)) continue;
        sum[1].operands.terms = sum->operands.terms;
        sum[1].operands.results = sum->operands.results;
        sum->operands.results = {};
    }
}

bool plan_simplify(Plan *plan)
{
    if (!drop_dead_steps(plan) || !merge_residuals(plan)) return false;
    merge_gradient_sums(plan);
    return drop_dead_steps(plan);
}
