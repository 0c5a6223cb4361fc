// From a list of steps to one arena: lifetimes and offsets.
#include <algorithm>

#include "plan/in_place.h"
#include "plan/simplify.h"
#include "plan/streams.h"

constexpr int64_t ALIGNMENT = 256;

static void find_lifetimes(Plan *plan)
{
    for (int i = 0; i < plan->step_count; i++) {
        Step *step = &plan->steps[i];
        OperandList list = operand_list(&step->operands);
        for (int k = 0; k < list.count; k++) {
            Buffer *buffer = &plan->buffers[list.tensors[k]->buffer];
            if (!buffer->used) buffer->born = step->after;
            buffer->used = true;
            buffer->dead.steps[step->stream] = buffer->kept ? INT32_MAX : i + 1;
        }
    }
}

// Every later step that touches a buffer comes after the first, which writes it.
static bool alive_together(const Buffer *a, const Buffer *b)
{
    return !frontier_includes(a->born, b->dead) && !frontier_includes(b->born, a->dead);
}

// `placed` is sorted by offset. Takes the lowest gap between the buffers that are alive at the same time.
static size_t lowest_free_offset(const Buffer *buffer, Buffer *const *placed, int count)
{
    size_t offset = 0;
    for (int i = 0; i < count; i++) {
        const Buffer *other = placed[i];
        if (other->offset + other->bytes <= offset || !alive_together(buffer, other)) continue;
        if (other->offset >= offset + buffer->bytes) break;
        offset = std::max(offset, (size_t)round_up((int64_t)(other->offset + other->bytes), ALIGNMENT));
    }
    return offset;
}

// Largest first, so that the small ones fill the gaps.
static bool place_buffers(Plan *plan)
{
    Buffer **order = ARENA_NEW(&plan->memory, Buffer *, plan->buffer_count, plan->err);
    if (!order) return false;
    int count = 0;
    for (int i = 1; i < plan->buffer_count; i++)
        if (buffer_in_arena(&plan->buffers[i])) order[count++] = &plan->buffers[i];
    std::sort(order, order + count,
              [](const Buffer *a, const Buffer *b) { return a->bytes != b->bytes ? a->bytes > b->bytes : a < b; });

    for (int i = 0; i < count; i++) {
        Buffer *buffer = order[i];
        buffer->offset = lowest_free_offset(buffer, order, i);
        plan->arena_bytes = std::max(plan->arena_bytes, buffer->offset + buffer->bytes);
        for (int k = i; k > 0 && order[k - 1]->offset > buffer->offset; k--) std::swap(order[k - 1], order[k]);
    }
    return true;
}

bool plan_end(Plan *plan)
{
    if (failed(plan->err) || !plan_simplify(plan) || !plan_in_place(plan) || !plan_streams(plan)) return false;
    find_lifetimes(plan);
    return place_buffers(plan);
}
