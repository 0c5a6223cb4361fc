#include "net/lower.h"

#include "heads/slot.h"
#include "image/effects.h"

FeedLayout feed_layout(const Network *net, const PassSpec *spec)
{
    size_t images = spec->images, planes = (size_t)spec->w * spec->h * net->settings.channels * sizeof(float);
    FeedLayout feed;
    feed.input = round_up(sizeof(Pass), alignof(Picture));
    feed.first_truth = feed.input + images * (spec->planar ? planes : sizeof(Picture));
    feed.truths = feed.first_truth + (images + 1) * sizeof(int);
    feed.bytes = feed.truths + (spec->training ? images * net->settings.augmentation.max_truths * sizeof(Truth) : 0);
    return feed;
}

// Tensor cores came with compute capability 7.0, and bf16 with 8.0. Without tensor cores, cuDNN's fp16 in NHWC is ten
// times slower than fp32, and some versions give NaN. Inference needs no gradient range, and gains from fp16's three
// more bits.
bool precision_type(Precision precision, Hardware hardware, bool training, Type *type, Error *err)
{
    Type half = hardware.capability >= 80 && training ? TYPE_BF16 : TYPE_F16;
    Type fastest = hardware.tensor_cores && hardware.capability >= 70 ? half : TYPE_F32;
    const Type chosen[] = {fastest, TYPE_F32, TYPE_F16, TYPE_BF16};
    *type = chosen[precision];
    if (*type == TYPE_F32 || hardware.capability >= (*type == TYPE_BF16 ? 80 : 70)) return true;
    if (hardware.backend == BACKEND_CPU)
        return fail(err, "-precision %s needs a GPU; the CPU computes in fp32", type_name(*type));
    return fail(
        err, "-precision %s needs compute capability %s or more, and this GPU runs code for %d.%d; leave the flag out",
        type_name(*type), *type == TYPE_BF16 ? "8.0" : "7.0", hardware.capability / 10, hardware.capability % 10);
}

int last_stop(const Network *net)
{
    int stop = net->layer_count - 1;
    while (stop >= 0 && net->layers[stop].stop_backward != 1) stop--;
    return stop;
}

static bool describe_flows(const Network *net, Lowering *lw, Error *err)
{
    Shape *shapes = ARENA_NEW(&lw->plan->memory, Shape, net->layer_count, err);
    Flow *flows = ARENA_NEW(&lw->plan->memory, Flow, net->layer_count + 1, err);
    if (failed(err) || !network_shapes(net, lw->input.w, lw->input.h, shapes, err)) return false;
    lw->flows = flows + 1;
    lw->flows[NETWORK_INPUT].shape = lw->input;
    int stop = last_stop(net);
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++)
        lw->flows[p->layer].learns |= lw->training && p->role != PARAM_CONSTANTS && p->layer > stop;
    for (int i = 0; i < net->layer_count; i++) {
        Flow *flow = &lw->flows[i];
        flow->shape = shapes[i];
        flow->frozen = i < stop;
        if (const Layer *lender = net->layers[i].lender) flow->learns |= flow_of(lender, lw)->learns;
        for (int k = 0; k < net->layers[i].input_count; k++) flow->learns |= input_flow(&net->layers[i], lw, k)->learns;
    }
    return true;
}

static void lower_input(const Network *net, const PassSpec *spec, Lowering *lw)
{
    Plan *plan = lw->plan;
    FeedLayout feed = feed_layout(net, spec);
    lw->pass = plan_block_at(plan, BLOCK_FEED, 0);
    lw->first_truth = plan_block_at(plan, BLOCK_FEED, feed.first_truth);
    lw->truths = plan_block_at(plan, BLOCK_FEED, feed.truths);
    lw->guard = plan_block_at(plan, BLOCK_REPORT, 0);
    size_t rank_bytes = tally_floats(net, spec) * sizeof(float) / ranks_count(spec->ranks);
    lw->tallies = plan_block_at(plan, BLOCK_REPORT, sizeof(Guard) + ranks_own(spec->ranks) * rank_bytes);

    int stride = net->layers[0].input_stride ? net->layers[0].input_stride : padded(lw->input.c);
    Tensor input = plan_tensor_strided(plan, lw->images, lw->input, stride, lw->type);
    PaintOperands from = {plan_block_at(plan, BLOCK_FEED, feed.input), lw->first_truth, lw->truths};
    if (spec->planar)
        plan_step(plan, &UNPLANE, nullptr, 0)->operands = {0, 0, 0, 0, {from.pictures}, {input}, {}, {}};
    else
        plan_paint(plan, spec->training ? paint_needs(&net->settings.augmentation) : PaintNeeds{}, &from, input);
    flow_set_whole(lw, &lw->flows[NETWORK_INPUT], input);
}

// Room for every slot, since the threshold may be 0.
static void lower_candidates(const Network *net, Lowering *lw)
{
    size_t slots = 0;
    for (int i = 0; i < net->layer_count; i++)
        if (const Head *head = net->layers[i].head)
            slots += (size_t)lw->flows[i].shape.h * lw->flows[i].shape.w * head->anchors;
    lw->plan->oversized |= slots > (size_t)INT32_MAX / lw->images;
    if (lw->plan->oversized) return;
    lw->candidates = plan_bytes(lw->plan, sizeof(CandidateList) + slots * lw->images * candidate_bytes(net->classes));
    plan_keep(lw->plan, lw->candidates);
    Tensor start = lw->candidates;
    start.w = 1;
    plan_clear(lw->plan, start);
}

// Routes that feed on each other can multiply the pieces of a tensor, and with them the steps, beyond any memory. An
// oversized plan is never run, and going on with it would overflow.
static bool may_go_on(const Network *net, Lowering *lw, int last_layer, Error *err)
{
    constexpr int MAX_PIECES = 1024, MAX_STEPS = 40000;
    const Layer *l = &net->layers[clamp_int(last_layer, 0, net->layer_count - 1)];
    int pieces = flow_of(l, lw)->piece_count;
    for (int i = 0; i < l->input_count; i++) pieces = max_int(pieces, input_flow(l, lw, i)->term_count);
    if (failed(err) || lw->plan->oversized) return false;
    if (pieces > MAX_PIECES)
        return layer_fail(l, err, "the routes cut a tensor into %d pieces; the limit is %d", pieces, MAX_PIECES);
    return lw->plan->step_count <= MAX_STEPS || layer_fail(l, err, "the plan passes the limit of %d steps", MAX_STEPS);
}

bool network_lower(const Network *net, const PassSpec *spec, Hardware hardware, Plan *plan, Lowering *lw, Error *err)
{
    plan_begin(plan, hardware, err);
    *lw = {};
    lw->plan = plan;
    lw->layout = &net->layout;
    lw->type = spec->type;
    lw->training = spec->training;
    lw->images = spec->images;
    lw->mini_batch = spec->training ? spec->mini_batch : spec->images;
    lw->mini_batches_per_update = settings_batch(&net->settings) / lw->mini_batch;
    lw->iterations = net->settings.schedule.max_batches;
    lw->label_smoothing = net->settings.label_smoothing;
    lw->input = {spec->h, spec->w, net->settings.channels};
    if (!spec->planar && lw->input.c != 1 && lw->input.c != 3)
        return fail(err, "%s: channels=%d; images can be given to a network with 1 (grey) or 3 (colour)", net->cfg,
                    lw->input.c);
    if (!describe_flows(net, lw, err)) return false;

    if (!spec->training && !net->classifies) lower_candidates(net, lw);
    lower_input(net, spec, lw);
    plan->phase = PHASE_FORWARD;
    for (plan->layer = 0; plan->layer < net->layer_count && may_go_on(net, lw, plan->layer - 1, err); plan->layer++)
        net->layers[plan->layer].kind->forward(&net->layers[plan->layer], lw);

    plan->phase = PHASE_BACKWARD;
    for (plan->layer = net->layer_count - 1;
         spec->training && plan->layer >= 0 && may_go_on(net, lw, plan->layer + 1, err); plan->layer--) {
        const Layer *l = &net->layers[plan->layer];
        if (!l->only_forward && (l->head || flow_of(l, lw)->term_count)) l->kind->backward(l, lw);
    }
    plan->phase = PHASE_UPDATE;
    plan->layer = -1;
    lower_shares(lw);
    return !failed(err);
}
