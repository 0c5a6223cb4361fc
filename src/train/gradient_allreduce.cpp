#include "train/gradient_allreduce.h"

#include <algorithm>

#include "dist/allreduce.h"

// The number of steps up to the last that writes into `bucket`.
static int steps_to_fill(Plan *plan, const Tensor &bucket)
{
    for (int count = plan->step_count; count > 0; count--) {
        OperandList list = operand_list(&plan->steps[count - 1].operands);
        for (int k = list.first_written; k < list.count; k++) {
            const Tensor &t = *list.tensors[k];
            if (plan->buffers[t.buffer].block == BLOCK_WEIGHT_GRADIENTS && t.offset >= bucket.offset &&
                t.offset < bucket.offset + tensor_bytes(bucket))
                return count;
        }
    }
    return 0;
}

static void move_last_step(Plan *plan, int place)
{
    Step *end = plan->steps + plan->step_count;
    if (!failed(plan->err)) std::rotate(plan->steps + place, end - 1, end);
}

// A bucket that nothing writes holds frozen layers.
static void add_bucket(Plan *plan, const MicroBatchSpec *spec, size_t begin, size_t end)
{
    Tensor bucket = plan_block(plan, BLOCK_WEIGHT_GRADIENTS, begin, end - begin, spec->type);
    int place = steps_to_fill(plan, bucket);
    if (place == 0) return;
    plan_allreduce(plan, spec->ranks, bucket);
    move_last_step(plan, place);
}

void emit_gradient_allreduce(const Network *net, const MicroBatchSpec *spec, Plan *plan)
{
    const ParamLayout *layout = &net->layout;
    size_t end = layout->size;
    for (int i = layout->count - 1; i >= 0; i--) {
        const Param *p = &layout->params[i];
        if (p->role != PARAM_WEIGHTS) continue;
        if (p->offset > layout->vectors_end && (end - p->offset) * type_bytes(spec->type) < BUCKET_BYTES) continue;
        add_bucket(plan, spec, p->offset, end);
        end = p->offset;
    }
    plan_allreduce(plan, spec->ranks, plan_block(plan, BLOCK_VECTOR_GRADIENTS, 0, layout->vectors_end, TYPE_F32));

    // Each rank writes its own part and leaves the rest zero, so that the sum gathers them.
    Tensor loss_sums =
        plan_block(plan, BLOCK_REPORT, sizeof(GradScaler) / sizeof(float), loss_sum_floats(net, spec), TYPE_F32);
    plan_allreduce(plan, spec->ranks, loss_sums);
    plan->phase = PHASE_INPUT;
    plan_clear(plan, loss_sums);
    move_last_step(plan, 0);
    plan->phase = PHASE_UPDATE;
}
