// The steps that train an anchor-free head, and their loops on the CPU.
#include "heads/anchor_free/loss_steps.h"

#include <initializer_list>

#include "heads/anchor_free/losses.h"

// The parts of a sum depend on the shape of one image alone, so it does not change with the images that run at once.
constexpr int ITEMS_PER_PART = 1024;

// YOLO26 leans on its one-to-many branches at first, and on its one-to-one branches in the end.
constexpr float ONE_TO_MANY_FIRST_SHARE = 0.8f, ONE_TO_MANY_LAST_SHARE = 0.1f;

template <auto function>
static void each_item_cpu(const Step *step, Pool *pool)
{
    const BranchSet &set = *(const BranchSet *)step->args;
    pool_for(pool, step->operands.n, [&](int group, int) {
        for (int item = 0; item < set.range.items; item++) function(step->operands, set, group, item);
    });
}

template <auto function>
static void sum_items_cpu(const Step *step, Pool *pool)
{
    const Operands &o = step->operands;
    const BranchSet &set = *(const BranchSet *)step->args;
    const ItemRange &r = set.range;
    pool_for(pool, o.n * r.parts, [&](int task, int) {
        int group = task / r.parts, part = task % r.parts, per_part = (int)ceil_div(r.items, r.parts);
        LossSums sum = {};
        for (int item = part * per_part, end = min_int(item + per_part, r.items); item < end; item++)
            loss_sums_add(&sum, function(o, set, group, item));
        ((LossSums *)o.out[HEAD_LOSS_SUMS].data)[(size_t)group * r.row + r.first_part + part] = sum;
    });
}

template <typename Truth>
static void claim_anchors_cpu(const Step *step, Pool *pool)
{
    const Operands &o = step->operands;
    const BranchSet &set = *(const BranchSet *)step->args;
    const int *first_gt = (const int *)o.in[HEAD_FIRST_GT].data;
    pool_for(pool, o.n, [&](int image, int) {
        for (int number = first_gt[image]; number < first_gt[image + 1]; number++) {
            TopAnchors top = top_anchors<Truth>(o, set, image, number, 0, 1);
            for (int place = 0; place < MAX_CLAIMS; place++)
                claim_anchor(o, set, image, number, top.ranks[place], place);
            ((BestAnchors *)o.out[OUT_BESTS].data)[number] = {};
        }
    });
}

static const Kernel DECODE = {"box distances", each_item_cpu<decode_distance>, decode_distances_gpu, nullptr};
static const Kernel DECODE_ANGLES = {"box angles", each_item_cpu<decode_anchor_angle>, decode_angles_gpu, nullptr};
static const Kernel WEIGH = {"target scores", sum_items_cpu<weigh_anchor>, weigh_anchors_gpu, nullptr};
static const Kernel ADD_UP = {"loss sums", sum_items_cpu<earlier_sums>, earlier_sums_gpu, nullptr};
static const Kernel CLASS_LOSS = {"class loss", sum_items_cpu<class_bce_loss>, class_bce_loss_gpu, nullptr};
static const Kernel ANGLE_LOSS = {"angle loss", sum_items_cpu<angle_loss>, angle_loss_gpu, nullptr};

// The steps that depend on the task's geometry.
struct TaskKernels {
    Kernel claim, settle, box_loss;
};

static const TaskKernels UPRIGHT = {
    {"top-k anchors", claim_anchors_cpu<GroundTruth>, claim_anchors_gpu, nullptr},
    {"assign anchors", each_item_cpu<settle_claims<GroundTruth>>, settle_claims_gpu, nullptr},
    {"box loss", sum_items_cpu<box_side_loss<GroundTruth>>, box_side_loss_gpu, nullptr}};
static const TaskKernels ORIENTED = {
    {"top-k anchors", claim_anchors_cpu<OrientedTruth>, claim_oriented_gpu, nullptr},
    {"assign anchors", each_item_cpu<settle_claims<OrientedTruth>>, settle_oriented_gpu, nullptr},
    {"box loss", sum_items_cpu<box_side_loss<OrientedTruth>>, oriented_side_loss_gpu, nullptr}};

// What the assigner leaves for the losses.
struct TargetScores {
    Tensor assignments, sums;
};

static int parts_for(int items)
{
    return (int)ceil_div(items, ITEMS_PER_PART);
}

static Tensor plan_sums(PlanBuilder *builder, int groups, int row)
{
    return plan_bytes(builder->plan, (size_t)groups * row * sizeof(LossSums));
}

static Operands *add_step(PlanBuilder *builder, const Kernel *kernel, BranchSet set, int groups, ItemRange range)
{
    set.range = range;
    Operands *o = &plan_step(builder->plan, kernel, &set, sizeof set)->operands;
    *o = {groups, 0,  0, 0, {{}, builder->micro_batch, builder->scaler, builder->first_gt, builder->gt_boxes},
          {},     {}, {}};
    return o;
}

static void add_up(PlanBuilder *builder, Tensor from, int groups, int items, Tensor to, int parts)
{
    Operands *o = add_step(builder, &ADD_UP, {}, groups, {items, parts, 0, parts});
    o->in[IN_SUMS] = from;
    o->out[HEAD_LOSS_SUMS] = to;
}

// `branches` has the levels of each kind.
static TargetScores emit_assigner(PlanBuilder *builder, const TaskKernels *kernels, const BranchSet &set,
                                  const Slices *branches)
{
    int images = builder->images, mini_batches = images / builder->mini_batch, parts = parts_for(set.anchors);
    bool oriented = branches[BRANCH_ANGLE].count > 0;
    size_t per_anchor = sizeof(Assignment) + (oriented ? sizeof(float) : 0);
    Tensor assignments = plan_bytes(builder->plan, (size_t)images * set.anchors * per_anchor);
    Tensor bests = plan_bytes(builder->plan, (size_t)images * builder->max_gt_boxes * sizeof(BestAnchors));
    Tensor image_sums = plan_sums(builder, images, parts), sums = plan_sums(builder, mini_batches, 1);

    Operands *o = add_step(builder, &DECODE, set, images, {set.anchors * SIDES, 0, 0, 0});
    o->terms = branches[BRANCH_BOX];
    o->out[OUT_ASSIGNMENTS] = assignments;
    if (oriented) {
        o = add_step(builder, &DECODE_ANGLES, set, images, {set.anchors, 0, 0, 0});
        o->terms = branches[BRANCH_ANGLE];
        o->out[OUT_ASSIGNMENTS] = assignments;
    }
    for (const Kernel *kernel : {&kernels->claim, &kernels->settle}) {
        o = add_step(builder, kernel, set, images, {set.anchors, 0, 0, 0});
        o->terms = branches[BRANCH_CLASS];
        o->out[OUT_ASSIGNMENTS] = assignments;
        o->out[OUT_BESTS] = bests;
    }
    o = add_step(builder, &WEIGH, set, images, {set.anchors, parts, 0, parts});
    o->in[IN_BESTS] = bests;
    o->out[OUT_ASSIGNMENTS] = assignments;
    o->out[HEAD_LOSS_SUMS] = image_sums;
    add_up(builder, image_sums, mini_batches, builder->mini_batch * parts, sums, 1);
    return {assignments, sums};
}

static BranchSet describe_set(const Layer *l, const AnchorFree *head, PlanBuilder *builder, int number)
{
    BranchSet set = {};
    for (; set.level_count < head->level_count; set.level_count++) {
        Shape grid = input_node(l, builder, anchor_free_input(head, number, set.level_count, BRANCH_BOX))->shape;
        set.levels[set.level_count] = {grid.w, grid.h, head->strides[set.level_count], set.anchors};
        set.anchors += grid.w * grid.h;
    }
    set.input_w = (float)builder->input.w;
    set.input_h = (float)builder->input.h;
    set.one_to_one = number > 0 || !head->one2many;
    set.gains = head->gains;
    auto share = [&](float many) { return anchor_free_sets(head) == 1 ? 1 : set.one_to_one ? 1 - many : many; };
    set.first_share = share(ONE_TO_MANY_FIRST_SHARE);
    set.last_share = share(ONE_TO_MANY_LAST_SHARE);
    set.iterations = builder->iterations;
    set.mini_batch = builder->mini_batch;
    set.images = builder->images;
    set.angle_coding = head->angle_coding;
    set.nearest_sides = head->nearest_sides;
    return set;
}

// Of the loss of a branch.
static int branch_items(const Layer *l, PlanBuilder *builder, int input, BranchKind kind)
{
    Shape in = input_node(l, builder, input)->shape;
    return in.h * in.w * (kind == BRANCH_BOX ? SIDES : padded(in.c) / LANES);
}

void emit_anchor_free_loss(const Layer *l, const AnchorFree *head, PlanBuilder *builder, Tensor *gradients)
{
    int64_t all_items = 0;
    int row = 0, first_part = 0;
    for (int number = 0; number < anchor_free_sets(head); number++)
        for_each_branch(head, number, [&](int input, int, BranchKind kind) {
            all_items += branch_items(l, builder, input, kind);
            row += parts_for(branch_items(l, builder, input, kind));
        });
    builder->plan->oversized |= all_items * builder->images > INT32_MAX;
    if (builder->plan->oversized) return;

    const TaskKernels *kernels = head->oriented ? &ORIENTED : &UPRIGHT;
    const Kernel *const losses[BRANCH_KINDS] = {&kernels->box_loss, &CLASS_LOSS, &ANGLE_LOSS};
    Tensor sums = plan_sums(builder, builder->images, row);
    for (int number = 0; number < anchor_free_sets(head); number++) {
        BranchSet set = describe_set(l, head, builder, number);
        Slices branches[BRANCH_KINDS] = {};
        for_each_branch(head, number, [&](int input, int, BranchKind kind) {
            branches[kind].item[branches[kind].count++].tensor = node_tensor(builder, input_node(l, builder, input));
        });
        TargetScores targets = emit_assigner(builder, kernels, set, branches);
        for_each_branch(head, number, [&](int input, int level, BranchKind kind) {
            int items = branch_items(l, builder, input, kind), parts = parts_for(items);
            Tensor x = branches[kind].item[level].tensor;
            set.level = level;
            Operands *o = add_step(builder, losses[kind], set, x.n, {items, parts, first_part, row});
            o->in[HEAD_INPUT] = x;
            o->in[IN_ASSIGNMENTS] = targets.assignments;
            o->in[IN_SUMS] = targets.sums;
            o->out[HEAD_GRADIENT] = gradients[input] = activation_tensor(builder, tensor_shape(x));
            o->out[HEAD_LOSS_SUMS] = sums;
            last_step_of(builder)->in_place = true;
            last_step_of(builder)->overwritten = HEAD_INPUT;
            first_part += parts;
        });
    }
    add_up(builder, sums, builder->images, row, next_loss_sums(builder), LOSS_PARTS);
}
