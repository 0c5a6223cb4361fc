#include "plan/streams.h"

#include <algorithm>

// How many steps may be under way beside a branch. Each one keeps its operands alive.
constexpr int ASIDE_DEPTH = 3;

// Steps are counted from 1 here, as in a Frontier, and 0 is none.
struct BufferUse {
    int writer;
    Frontier users;
};

struct Scheduler {
    Plan *plan;
    BufferUse *buffers;
    Frontier tails;  // the last step of each stream
    int barrier;     // the last step that all later ones come after
    int branches;
    int asides[MAX_BRANCHES][ASIDE_DEPTH + 1];  // the latest beside each branch, latest first
};

static void come_after(const Scheduler *s, Step *step, int earlier)
{
    if (!earlier) return;
    const Step *other = &s->plan->steps[earlier - 1];
    int *steps = step->after.steps;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        steps[stream] = max_int(steps[stream], other->after.steps[stream]);
    steps[other->stream] = max_int(steps[other->stream], earlier);
}

static void come_after_all(const Scheduler *s, Step *step, const Frontier &earlier)
{
    for (int number : earlier.steps) come_after(s, step, number);
}

// The stream of the latest step that this one needs, of all or of those that end a branch; -1 if there is none.
static int latest_stream(const Scheduler *s, const Step *step, bool ends_branch)
{
    int found = -1;
    const int *after = step->after.steps;
    for (int stream = 0; stream < (ends_branch ? MAX_BRANCHES : ALLREDUCE_STREAM); stream++)
        if ((!ends_branch || after[stream] == s->tails.steps[stream]) && after[stream] > (found < 0 ? 0 : after[found]))
            found = stream;
    return found;
}

// A step goes on with a branch whose last step it needs. Otherwise it starts one, where the oldest has ended.
static int join_branch(const Scheduler *s, Step *step)
{
    int branch = latest_stream(s, step, true);
    if (branch < 0) {
        branch = (int)(std::min_element(s->tails.steps, s->tails.steps + s->branches) - s->tails.steps);
        if (s->branches > 1) come_after(s, step, s->tails.steps[MAX_BRANCHES + branch]);
    }
    come_after(s, step, s->asides[branch][ASIDE_DEPTH]);
    return branch;
}

static int go_aside(Scheduler *s, const Step *step, int number)
{
    int branch = max_int(latest_stream(s, step, false), 0) % MAX_BRANCHES, *latest = s->asides[branch];
    std::copy_backward(latest, latest + ASIDE_DEPTH, latest + ASIDE_DEPTH + 1);
    latest[0] = number;
    return MAX_BRANCHES + branch;
}

static void schedule(Scheduler *s, int number)
{
    Step *step = &s->plan->steps[number - 1];
    OperandList list = operand_list(&step->operands);
    come_after(s, step, s->barrier);
    for (int k = 0; k < list.count; k++) {
        const BufferUse &use = s->buffers[list.tensors[k]->buffer];
        come_after(s, step, use.writer);
        if (k >= list.first_written) come_after_all(s, step, use.users);
    }

    if (number == 1 || step->phase == PHASE_INPUT || (step->phase == PHASE_UPDATE && !step->branches)) {
        come_after_all(s, step, s->tails);
        step->stream = step->is_allreduce ? ALLREDUCE_STREAM : 0;
        if (!step->is_allreduce) s->barrier = number;
    } else {
        step->stream = step->aside ? go_aside(s, step, number) : join_branch(s, step);
    }
    come_after(s, step, s->tails.steps[step->stream]);

    s->tails.steps[step->stream] = number;
    for (int k = 0; k < list.count; k++) {
        BufferUse *use = &s->buffers[list.tensors[k]->buffer];
        use->users.steps[step->stream] = number;
        if (k >= list.first_written) use->writer = number;
    }
}

bool plan_streams(Plan *plan)
{
    Scheduler s = {plan, ARENA_NEW(&plan->memory, BufferUse, plan->buffer_count, plan->err), {}, 0, 1, {}};
    if (plan->hardware.backend == BACKEND_GPU && !plan->one_branch) s.branches = MAX_BRANCHES;
    for (int number = 1; s.buffers && number <= plan->step_count; number++) schedule(&s, number);
    return s.buffers != nullptr;
}
