// Plans for GPUs, made and checked without one.
#include "single_pass.h"

constexpr size_t GIB = 1024 * MIB;

struct ShippedPlan {
    Network net = {};
    Plan plan = {};
    Error err = {};
    MicroBatchSpec spec = {TYPE_BF16, true, 64, 64, 416, 416, false};

    explicit ShippedPlan(const std::string &name)
    {
        require(network_read(&net, ("cfg/" + name + ".cfg").c_str(), true, &err), err);
        spec.mini_batch = net.settings.mini_batch;
        if (net.layers[net.layer_count - 1].in_block) spec.w = spec.h = 640;
        require(plan_training(&net, &spec, H100, &plan, &err), err);
    }
    ~ShippedPlan()
    {
        plan_free(&plan);
        network_free(&net);
    }

    int count(const std::string &kernel) const
    {
        return (int)std::count_if(plan.steps, plan.steps + plan.step_count,
                                  [&](const Step &s) { return s.kernel->name == kernel; });
    }

    Autobatch choose(size_t budget)
    {
        Autobatch autobatch;
        require(autobatch_choose(&net, spec, H100, budget, INT32_MAX, &autobatch, &err), err);
        return autobatch;
    }
};

// Replays the plan, tracking which buffer's values each stretch of the arena holds.
static void expect_nothing_overwritten(Plan *plan)
{
    std::vector<bool> intact(plan->buffer_count);
    auto overlap = [&](int a, int b) {
        const Buffer &x = plan->buffers[a], &y = plan->buffers[b];
        return a != b && !x.block && !y.block && x.offset < y.offset + y.bytes && y.offset < x.offset + x.bytes;
    };
    auto expect_intact = [&](int step) {
        OperandList list = operand_list(&plan->steps[step].operands);
        for (int k = 0; k < list.count; k++) {
            int buffer = list.tensors[k]->buffer;
            EXPECT_TRUE(plan->buffers[buffer].block || intact[buffer])
                << plan->steps[step].kernel->name << " of layer " << plan->steps[step].layer;
        }
    };
    for (int i = 0; i < plan->step_count; i++) {
        OperandList list = operand_list(&plan->steps[i].operands);
        for (int k = list.first_written; k < list.count; k++) {
            int written = list.tensors[k]->buffer;
            EXPECT_LE(plan->buffers[written].offset + plan->buffers[written].bytes, plan->arena_bytes);
            for (int other = 1; other < plan->buffer_count; other++)
                intact[other] = other == written || (intact[other] && !overlap(written, other));
        }
        expect_intact(i);
    }
}

static bool may_run_together(const Plan &plan, int earlier, int later)
{
    return plan.steps[later].after.steps[plan.steps[earlier].stream] <= earlier;
}

// Whether one step writes memory that the other touches. What goes into a block has a buffer of its own.
static bool collide(const Plan &plan, Operands a, Operands b)
{
    OperandList first = operand_list(&a), second = operand_list(&b);
    for (int i = 0; i < first.count; i++)
        for (int k = i < first.first_written ? second.first_written : 0; k < second.count; k++) {
            const Buffer &x = plan.buffers[first.tensors[i]->buffer], &y = plan.buffers[second.tensors[k]->buffer];
            if (&x == &y || (!x.block && !y.block && x.offset < y.offset + y.bytes && y.offset < x.offset + x.bytes))
                return true;
        }
    return false;
}

static void expect_no_races(const Plan &plan)
{
    for (int later = 0; later < plan.step_count; later++)
        for (int earlier = 0; earlier < later; earlier++) {
            const Step &a = plan.steps[earlier], &b = plan.steps[later];
            if (!may_run_together(plan, earlier, later)) continue;
            ASSERT_TRUE(a.stream != b.stream && a.phase != PHASE_INPUT &&
                        (b.phase != PHASE_UPDATE || (a.branches && b.branches)) &&
                        !collide(plan, a.operands, b.operands))
                << a.kernel->name << " of layer " << a.layer << " and " << b.kernel->name << " of layer " << b.layer;
        }
}

TEST(Plan, NoStepOverwritesWhatAnotherStillNeeds)
{
    for (const char *name :
         {"tiny-yolo-voc", "yolov2", "yolov3-tiny", "yolov4-tiny", "yolov4", "yolov7-tiny", "yolo26"}) {
        SCOPED_TRACE(name);
        ShippedPlan shipped(name);
        expect_nothing_overwritten(&shipped.plan);
        expect_no_races(shipped.plan);
    }
}

TEST(Plan, TheFinestBranchOfAHeadRunsBesideTheRestOfTheNeck)
{
    ShippedPlan shipped("yolo11");
    const Plan &plan = shipped.plan;
    auto first_step = [&](const std::string &layer, Phase phase) {
        auto found = [&](const Step &s) { return s.phase == phase && s.layer_name && s.layer_name == layer; };
        return (int)(std::find_if(plan.steps, plan.steps + plan.step_count, found) - plan.steps);
    };
    const std::string neck = "model.19.cv1", head = "model.23.cv3.0.1.1";
    ASSERT_LT(first_step(neck, PHASE_BACKWARD), plan.step_count);
    ASSERT_LT(first_step(head, PHASE_FORWARD), plan.step_count);
    EXPECT_TRUE(may_run_together(plan, first_step(neck, PHASE_FORWARD), first_step(head, PHASE_FORWARD)));
    EXPECT_TRUE(may_run_together(plan, first_step(head, PHASE_BACKWARD), first_step(neck, PHASE_BACKWARD)));
}

TEST(Plan, RoutesAndPoolsOfYolov4TinyTakeNoStepsOfTheirOwn)
{
    ShippedPlan tiny("yolov4-tiny");
    EXPECT_EQ(tiny.count("sum"), 2) << "these round the gradients of the heads to 16 bits";
    EXPECT_EQ(tiny.count("maxpool"), 0);
    EXPECT_EQ(tiny.count("yolo output"), 0);
    EXPECT_EQ(tiny.count("stem"), 1);
    EXPECT_EQ(tiny.count("convolution") + tiny.count("narrow convolution") + tiny.count("pointwise") +
                  tiny.count("pointwise activate"),
              20);
}

TEST(Plan, AShortcutIsAddedByTheStepBeforeIt)
{
    for (const char *name : {"yolov4", "yolov8"}) {
        ShippedPlan shipped(name);
        const Plan &plan = shipped.plan;
        for (const Step *s = plan.steps; s < plan.steps + plan.step_count; s++)
            EXPECT_FALSE(s->is_sum && s->phase == PHASE_FORWARD && s->operands.terms.count > 1)
                << name << ' ' << s->layer;
    }
}

TEST(Plan, TheGradientsOfAShortcutAreAddedByTheStepAfterIt)
{
    EXPECT_EQ(ShippedPlan("yolov4").count("sum"), 3) << "these round the gradients of the heads to 16 bits";
}

TEST(Plan, AGradientTakesThePlaceOfWhatNobodyElseNeeds)
{
    ShippedPlan shipped("yolov4-tiny");
    const Plan &plan = shipped.plan;
    std::string apart;
    for (const Step *s = plan.steps; s < plan.steps + plan.step_count; s++) {
        bool overwrites = s->operands.out[0].buffer == s->operands.in[s->overwritten].buffer;
        if (s->kernel->name == std::string("activation gradient")) {
            EXPECT_TRUE(overwrites) << s->layer;
        }
        if (s->kernel->name == std::string("pointwise gradients") && !overwrites) apart += s->layer_name;
    }
    EXPECT_EQ(apart, "32") << "layer 28 needs the same input";
}

TEST(Plan, AWideFirstLayerIsFoldedAndWaitsForItsWeights)
{
    for (const char *name : {"yolov5u", "resnet18"}) {
        ShippedPlan shipped(name);
        EXPECT_EQ(shipped.count("depth to space"), 1) << name;
        const Plan &plan = shipped.plan;
        for (const Step *s = plan.steps; s < plan.steps + plan.step_count; s++) {
            if (s->phase != PHASE_FORWARD || s->flops == 0) continue;
            auto is_parameter = [&](const Tensor &t) { return plan.buffers[t.buffer].block == BLOCK_WEIGHTS; };
            EXPECT_NE(std::any_of(std::begin(s->operands.in), std::end(s->operands.in), is_parameter), s->fresh_weights)
                << name << ' ' << s->layer;
        }
    }
}

TEST(Plan, SplitsAndJoinsOfBlocksTakeNoStepsOfTheirOwn)
{
    for (const char *name : {"yolov8", "yolo11", "yolo26"}) {
        ShippedPlan shipped(name);
        const Plan &plan = shipped.plan;
        for (const Step *s = plan.steps; s < plan.steps + plan.step_count; s++)
            EXPECT_FALSE(s->kernel->name == std::string("sum") && s->operands.terms.count == 1)
                << name << " copies in " << shipped.net.layers[s->layer].name;
        EXPECT_EQ(shipped.count("stem sums"), 1) << name;
    }
}

TEST(Plan, FewerWholeMiniBatchesComeBeforeASplitOne)
{
    ShippedPlan v4("yolov4");
    ASSERT_EQ(v4.net.settings.mini_batch, 8);
    Autobatch all = v4.choose(80 * GIB), some = v4.choose(6 * GIB), split = v4.choose(2 * GIB),
              none = v4.choose(GIB / 2);
    EXPECT_EQ(std::make_pair(all.spec.images, all.spec.mini_batch), std::make_pair(64, 8));
    EXPECT_EQ(std::make_pair(some.spec.images, some.spec.mini_batch), std::make_pair(16, 8));
    EXPECT_LT(split.spec.mini_batch, 8);
    EXPECT_TRUE(autobatch_fits(&some, 6 * GIB) && autobatch_fits(&split, 2 * GIB));
    EXPECT_FALSE(autobatch_fits(&none, GIB / 2));
}

TEST(Plan, BranchesAreGivenUpBeforeImages)
{
    ShippedPlan shipped("yolo11");
    Autobatch ample = shipped.choose(80 * GIB), tight = shipped.choose(executor_bytes(&ample.sizes) - 1);
    EXPECT_FALSE(ample.spec.one_branch);
    EXPECT_TRUE(tight.spec.one_branch);
    EXPECT_EQ(tight.spec.images, ample.spec.images);
}

TEST(Plan, ATensorBeyond32BitIndicesMeansFewerImagesAtOnce)
{
    ShippedPlan v4("yolov4");
    v4.spec.w = v4.spec.h = 1280;  // 64 images of 32 channels are 3.4e9 elements, and 32 are half that
    EXPECT_EQ(v4.choose(1000 * GIB).spec.images, 32);
}

TEST(Plan, PrecisionFollowsTheGpu)
{
    auto type_for = [](Precision precision, int capability, bool training) {
        Error err = {};
        Type type;
        return precision_type(precision, {BACKEND_GPU, capability, 1, capability >= 70}, training, &type, &err)
                   ? std::string(type_name(type))
                   : err.message;
    };
    EXPECT_EQ(type_for(PRECISION_DEFAULT, 61, true), "fp32");
    EXPECT_EQ(type_for(PRECISION_DEFAULT, 75, true), "fp16");
    EXPECT_EQ(type_for(PRECISION_DEFAULT, 86, true), "bf16");
    EXPECT_EQ(type_for(PRECISION_DEFAULT, 86, false), "fp16");
    EXPECT_TRUE(
        contains(type_for(PRECISION_BF16, 75, true), "compute capability 8.0 or more, and this GPU runs code for 7.5"));
}
