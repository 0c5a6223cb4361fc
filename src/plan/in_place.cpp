#include "plan/in_place.h"

#include <algorithm>

// Steps are counted from 1 here, and 0 is none.
struct BufferSpan {
    int first, last;
    int backward_layer;  // 1 + the layer that uses it going back; -1 for several, which may run side by side
    int moved_to;        // the buffer that stands for it
};

static void find_spans(Plan *plan, BufferSpan *spans)
{
    for (int number = 1; number <= plan->step_count; number++) {
        Step *step = &plan->steps[number - 1];
        OperandList list = operand_list(&step->operands);
        for (int k = 0; k < list.count; k++) {
            BufferSpan *span = &spans[list.tensors[k]->buffer];
            if (!span->first) span->first = number;
            span->last = number;
            if (step->phase == PHASE_BACKWARD)
                span->backward_layer =
                    !span->backward_layer || span->backward_layer == step->layer + 1 ? step->layer + 1 : -1;
        }
    }
}

static bool fills_own_buffer(const Plan *plan, const Tensor &t)
{
    const Buffer &buffer = plan->buffers[t.buffer];
    return t.buffer && !buffer.block && !buffer.kept && t.offset == 0 && tensor_bytes(t) == buffer.bytes;
}

static bool can_overwrite(Plan *plan, const BufferSpan *spans, int number)
{
    Step *step = &plan->steps[number - 1];
    const Tensor &in = step->operands.in[step->overwritten], &out = step->operands.out[0];
    OperandList list = operand_list(&step->operands);
    auto is_input = [&](const Tensor *t) { return t->buffer == in.buffer; };
    return fills_own_buffer(plan, in) && fills_own_buffer(plan, out) && in.type == out.type &&
           in.stride == out.stride && tensor_pixels(in) == tensor_pixels(out) && spans[in.buffer].last == number &&
           spans[in.buffer].backward_layer >= 0 && spans[out.buffer].first == number &&
           std::count_if(list.tensors, list.tensors + list.count, is_input) == 1;
}

bool plan_in_place(Plan *plan)
{
    BufferSpan *spans = ARENA_NEW(&plan->memory, BufferSpan, plan->buffer_count, plan->err);
    if (!spans) return false;
    find_spans(plan, spans);
    for (int number = 1; number <= plan->step_count; number++) {
        Step *step = &plan->steps[number - 1];
        if (step->in_place && can_overwrite(plan, spans, number)) {
            int in = step->operands.in[step->overwritten].buffer;
            spans[step->operands.out[0].buffer].moved_to = spans[in].moved_to ? spans[in].moved_to : in;
        }
        OperandList list = operand_list(&step->operands);
        for (int k = 0; k < list.count; k++)
            if (int other = spans[list.tensors[k]->buffer].moved_to) list.tensors[k]->buffer = other;
    }
    return true;
}
