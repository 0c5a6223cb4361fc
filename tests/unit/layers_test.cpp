// Each layer's backward pass against finite differences, and the GPU against the CPU, on awkward shapes.
//
// The loss of these tests is the inner product of the last layer's output with a fixed random tensor.
#include <map>
#include <numeric>

#include "kernels/sum.h"
#include "single_pass.h"

// Sections are separated by "|" and keys by blanks; "bn" stands for batch_normalize=1 and a padded convolution.
static std::string cfg_text(const std::string &brief)
{
    std::istringstream words("net channels=3 " + brief + " | route layers=-1");
    std::string text, word;
    for (bool opens = true; words >> word; opens = word == "|")
        text += word == "|"    ? ""
                : opens        ? "[" + word + "]\n"
                : word == "bn" ? "batch_normalize=1\npad=1\n"
                               : word + "\n";
    return text;
}

struct Case {
    bool kinks;
    std::string brief;
};

static const std::string ODD =
    "batch=4 subdivisions=2 width=11 height=7 | conv filters=5 size=3 pad=1 activation=tanh | ";
static const std::string EVEN = "batch=4 subdivisions=2 width=20 height=12 | ";
static const std::string TAIL = " | conv filters=7 size=1 activation=linear";

static std::string every_activation()
{
    std::string brief = ODD + "route layers=0", all;
    int layer = 2;
    for (const char *name : {"leaky",
                             "relie",
                             "relu",
                             "logistic",
                             "swish",
                             "mish",
                             "hard_mish",
                             "tanh",
                             "loggy",
                             "elu",
                             "selu",
                             "gelu",
                             "ramp",
                             "relu6",
                             "plse",
                             "hardtan",
                             "lhtan",
                             "stair",
                             "normalize_channels",
                             "normalize_channels_softmax",
                             "normalize_channels_softmax_maxval"}) {
        brief += std::string(" | conv bn filters=9 activation=") + name + " | route layers=0";
        all += (all.empty() ? "" : ",") + std::to_string(layer);
        layer += 2;
    }
    return brief + " | route layers=" + all;
}

static const std::map<std::string, Case> CASES = {
    {"conv",
     {false, ODD + "conv bn filters=13 size=3 activation=mish | conv filters=6 size=5 pad=1 stride=2 activation=swish "
                   "| conv filters=3 size=2 activation=logistic"}},
    {"conv_strides",
     {false, ODD +
                 "conv filters=9 size=3 padding=2 stride_x=3 activation=tanh | conv bn filters=8 size=1 stride=2 "
                 "activation=linear" +
                 TAIL}},
    {"conv_dilated",
     {false,
      ODD +
          "conv bn filters=8 size=3 dilation=2 activation=swish | conv filters=4 size=3 dilation=2 activation=linear"}},
    {"conv_grouped",
     {false, ODD + "conv bn filters=10 groups=5 size=3 activation=mish | conv bn filters=32 groups=2 size=1 "
                   "activation=mish | conv filters=16 groups=2 size=3 stride=2 pad=1 activation=linear"}},
    {"conv_depthwise",
     {false, ODD + "conv bn filters=5 groups=5 size=3 activation=mish | conv bn filters=24 activation=mish | conv "
                   "filters=24 groups=24 size=5 stride=2 pad=1 dilation=2 activation=linear"}},
    {"conv_wide",
     {false, "batch=2 width=27 height=26 | conv bn filters=72 size=3 activation=mish | conv bn filters=136 size=3 "
             "activation=swish | conv filters=64 size=3 stride=2 pad=1 activation=linear"}},
    {"conv_winograd",
     {false, "batch=3 width=27 height=25 | conv bn filters=35 activation=mish | conv bn filters=61 size=3 "
             "activation=swish | conv filters=70 size=3 pad=1 activation=linear"}},
    {"conv_first_in_shares", {false, "batch=3 width=39 height=35 | conv bn filters=5 size=3 activation=mish" + TAIL}},
    {"conv_narrow",
     {false, "batch=3 width=21 height=11 | conv bn filters=16 activation=mish | conv bn filters=32 size=3 "
             "activation=mish | conv bn filters=32 size=3 activation=mish | conv bn filters=60 size=3 activation=mish "
             "| conv filters=64 size=3 pad=1 activation=linear"}},
    {"conv_narrow_strided",
     {false, "batch=3 width=37 height=18 | conv bn filters=32 activation=mish | conv filters=64 size=3 stride=2 pad=1 "
             "activation=linear"}},
    {"conv_narrowest",
     {false,
      "batch=4 subdivisions=2 width=19 height=10 | conv bn filters=16 activation=mish | conv bn filters=7 size=3 "
      "activation=mish | conv bn filters=16 size=3 activation=swish | conv bn filters=16 size=3 activation=swish "
      "| conv bn filters=32 size=3 stride=2 activation=swish | conv filters=16 size=3 pad=1 activation=linear"}},
    {"conv_narrowing",
     {false,
      "batch=2 width=19 height=9 | conv bn filters=64 activation=mish | conv bn filters=32 size=3 activation=mish" +
          TAIL}},
    {"conv_pointwise",
     {false, "batch=4 subdivisions=2 width=23 height=9 | conv bn filters=48 activation=mish | conv bn filters=80 "
             "activation=swish | conv bn filters=192 activation=swish | conv bn filters=125 activation=swish | conv "
             "filters=64 activation=linear"}},
    {"conv_pointwise_pooled",
     {true, EVEN +
                "conv bn filters=40 activation=leaky | conv bn filters=72 activation=leaky | maxpool size=2 stride=2 | "
                "conv filters=16 activation=linear | maxpool size=2 stride=2" +
                TAIL}},
    {"conv_depthwise_strips",
     {false, "batch=4 subdivisions=2 width=9 height=25 | conv bn filters=136 activation=mish | conv bn filters=136 "
             "groups=136 size=3 activation=swish | conv filters=136 groups=136 size=3 pad=1 activation=linear"}},
    {"residual",
     {true,
      EVEN +
          "conv bn filters=16 activation=leaky | conv bn filters=16 activation=leaky | shortcut from=-2 | conv "
          "bn filters=16 size=3 activation=mish | shortcut from=-2 | conv filters=16 activation=linear | shortcut "
          "from=-2 | conv bn filters=16 activation=mish | shortcut from=-2 | route layers=-1,-2,2" +
          TAIL}},
    {"activations", {true, every_activation()}},
    {"maxpool",
     {true, ODD + "maxpool size=2 stride=2 | maxpool size=2 stride=1 | maxpool size=3 stride=2 padding=2" + TAIL}},
    {"maxpool_large",
     {true, ODD +
                "maxpool size=5 | route layers=0 | maxpool size=13 | route layers=-1,-3,0 | maxpool maxpool_depth=1 "
                "out_channels=4" +
                TAIL}},
    {"maxpool_fused",
     {true, EVEN +
                "conv bn filters=24 size=3 activation=leaky | route layers=-1 groups=3 group_id=1 | conv bn filters=13 "
                "size=3 activation=leaky | route layers=0,-1 | maxpool size=2 stride=2" +
                TAIL}},
    {"maxpool_before_head", {true, EVEN + "conv bn filters=8 size=3 activation=leaky | maxpool size=2 stride=2"}},
    {"route",
     {false, ODD +
                 "conv bn filters=6 activation=mish | route layers=-1 groups=2 group_id=1 | conv bn filters=16 "
                 "activation=mish | route layers=-1,0,1,-1,-2,0" +
                 TAIL}},
    {"shortcut",
     {false, ODD +
                 "conv bn filters=12 activation=mish | shortcut from=0 | conv bn filters=9 activation=linear | "
                 "shortcut from=0,1,2,0 activation=swish" +
                 TAIL}},
    {"shortcut_sizes",
     {false, EVEN +
                 "conv bn filters=10 activation=mish | conv bn filters=12 size=3 stride=2 activation=mish | shortcut "
                 "from=0 | route layers=0 | shortcut from=2" +
                 TAIL}},
    {"upsample",
     {false,
      ODD + "upsample stride=3 scale=0.5 | conv bn filters=9 size=3 activation=mish | upsample stride=-2" + TAIL}},
    {"reorg",
     {false, EVEN +
                 "conv bn filters=12 activation=mish | reorg stride=2 | reorg3d stride=2 | reorg stride=2 reverse=1" +
                 TAIL}},
    {"dropout",
     {false, ODD + "dropout probability=0.4 | conv bn filters=5 size=3 activation=mish | shortcut from=0" + TAIL}},
    {"dropblock", {false, "max_batches=1 " + ODD + "dropout probability=0.1 dropblock=1 dropblock_size_abs=3" + TAIL}},
    {"avgpool",
     {false, ODD +
                 "local_avgpool size=3 stride=2 | conv bn filters=11 activation=mish | local_avgpool size=4 stride=1 "
                 "padding=5 | avgpool" +
                 TAIL}},
    {"antialiasing",
     {false, EVEN +
                 "conv bn filters=16 size=3 stride=2 antialiasing=1 activation=mish | conv filters=9 size=3 pad=1 "
                 "stride_x=2 antialiasing=2 activation=tanh" +
                 TAIL}},
    // After ODD, two neighbours are one rounding apart, and either may win.
    {"maxpool_antialiased",
     {true, "batch=4 subdivisions=2 width=13 height=7 | conv filters=5 size=3 pad=1 activation=tanh | "
            "maxpool size=2 stride=2 antialiasing=1" +
                TAIL}},
    {"batchnorm", {false, ODD + "batchnorm | route layers=-1,0 | batchnorm" + TAIL}},
    {"connected",
     {false, "batch=16 subdivisions=2 width=5 height=3 | conv filters=3 activation=tanh | connected output=13 "
             "batch_normalize=1 activation=swish | connected output=6 activation=linear"}},
    {"local",
     {false, ODD + "local filters=3 size=3 stride=2 pad=1 activation=tanh | local filters=8 size=3 activation=swish | "
                   "local filters=9 size=2 stride=3 activation=linear"}},
    {"crop",
     {false, ODD + "crop crop_width=6 crop_height=4 flip=1 | crop crop_width=5 crop_height=4 noadjust=1" + TAIL}},
    {"resnet",
     {false, EVEN +
                 "normalize mean=0.4,0.5,0.6 std=0.3,0.2,0.4 | conv bn filters=8 size=7 stride=2 activation=swish | "
                 "resnet filters=12 stride=2 activation=swish | resnet filters=12 bottleneck=1 activation=swish" +
                 TAIL}},
    {"sam", {false, ODD + "conv bn filters=5 activation=logistic | sam from=0 activation=swish | sam from=-1" + TAIL}},
    {"scale_channels",
     {false, ODD +
                 "conv bn filters=12 activation=mish | avgpool | conv filters=12 activation=logistic | "
                 "scale_channels from=1 | conv filters=1 activation=logistic | scale_channels from=-2 scale_wh=1 "
                 "activation=tanh" +
                 TAIL}},
    {"implicit",
     {false, ODD +
                 "implicit filters=5 | scale_channels from=0 | local_avgpool size=1 stride_x=11 | "
                 "implicit filters=5 atoms=7 | shortcut from=-2" +
                 TAIL}},
    {"shortcut_weighted",
     {false, ODD +
                 "conv bn filters=12 activation=mish | shortcut from=0 weights_type=per_channel | conv bn filters=9 "
                 "activation=linear | shortcut from=0,1,2,3 weights_type=per_channel weights_normalization=softmax "
                 "activation=swish | shortcut from=1,3 weights_type=per_feature weights_normalization=relu | "
                 "upsample | shortcut from=-2 weights_type=per_feature weights_normalization=softmax" +
                 TAIL}},
    {"shared",
     {false, ODD + "conv bn filters=5 size=3 activation=mish | conv bn filters=5 size=3 dilation=2 share_index=1 "
                   "activation=swish | conv bn filters=5 size=3 stride=2 share_index=-1 activation=linear | conv "
                   "filters=5 groups=5 size=3 pad=1 activation=tanh | conv filters=5 groups=5 size=3 pad=1 "
                   "share_index=-1 activation=linear"}},
    {"shared_first",
     {false,
      EVEN + "conv bn filters=3 size=3 activation=mish | conv bn filters=3 size=3 share_index=0 activation=linear"}},
    {"stem_16", {false, EVEN + "conv bn filters=16 size=3 activation=mish" + TAIL}},
    {"stem_32_strided",
     {false, "batch=6 subdivisions=3 width=75 height=44 | conv bn filters=32 size=3 stride=2 activation=swish" + TAIL}},
    {"stem_16_strided",
     {false, "batch=6 subdivisions=3 width=43 height=28 | conv bn filters=14 size=3 stride=2 activation=swish" + TAIL}},
    {"stem_8", {false, EVEN + "conv bn filters=5 size=3 activation=tanh" + TAIL}},
    {"stem_80_strided",
     {false, "batch=4 subdivisions=2 width=44 height=27 | conv bn filters=75 size=3 stride=2 activation=swish" + TAIL}},
    {"stem_biased", {false, EVEN + "conv filters=29 size=3 pad=1 activation=tanh" + TAIL}},
    {"stem_pooled",
     {true,
      "batch=4 width=54 height=38 | conv bn filters=12 size=3 activation=leaky | maxpool size=2 stride=2" + TAIL}},
    {"stem_32_pooled",
     {true, EVEN +
                "conv bn filters=32 size=3 activation=leaky | maxpool size=2 stride=2 | upsample stride=2 | route "
                "layers=-1,0" +
                TAIL}},
    {"stem_6x6",
     {false, "bn_epsilon=0.1 bn_momentum=0.3 " + EVEN +
                 "conv filters=16 size=6 stride=2 padding=2 batch_normalize=1 activation=silu" + TAIL}},
    {"stem_odd", {false, "batch=2 width=37 height=26 | conv bn filters=9 size=3 stride=2 activation=swish" + TAIL}},
    {"few_channels_strided",
     {false,
      ODD + "conv bn filters=4 activation=swish | conv filters=8 size=6 stride=2 padding=2 activation=tanh" + TAIL}},
    {"attention", {false, ODD + "conv bn filters=33 activation=linear | attention heads=3 key_channels=2" + TAIL}},
    {"attention_before_head", {false, ODD + "conv bn filters=12 activation=linear | attention"}},
    {"attention_values",
     {false, EVEN + "conv bn filters=256 size=3 activation=linear | attention heads=2 key_channels=32 append_values=1" +
                 TAIL}},
    {"c3", {false, EVEN + "c3 filters=12" + TAIL}},
    {"c2f", {false, ODD + "c2f filters=16 repeats=2 shortcut=1" + TAIL}},
    {"c3k2", {false, ODD + "c3k2 filters=32" + TAIL}},
    {"c3k2_attention", {false, ODD + "c3k2 filters=16 attention=1" + TAIL}},
    {"c2psa", {false, ODD + "conv bn filters=64 activation=silu | c2psa heads=4" + TAIL}},
    {"sppf", {true, EVEN + "conv bn filters=16 size=3 activation=silu | sppf filters=16 shortcut=1" + TAIL}},
    {"one_pixel", {false, "batch=3 width=1 height=1 | conv filters=1 size=3 pad=1 activation=tanh" + TAIL}},
};

static std::vector<std::string> case_names()
{
    std::vector<std::string> names;
    names.reserve(CASES.size());
    for (const auto &entry : CASES) names.push_back(entry.first);
    return names;
}

// Turns the closing route into a head whose gradient is the tensor in BLOCK_MOMENTUM.
struct ProbedNetwork : TestNetwork {
    LayerKind probe;
    Head head = {};

    explicit ProbedNetwork(const std::string &brief, const TempFolder &folder = {})
        : TestNetwork(folder.write("net.cfg", cfg_text(brief)))
    {
        Layer *last = &layers[layer_count - 1];
        probe = *last->kind;
        probe.backward = [](const Layer *l, PlanBuilder *builder) {
            Tensor t = tensor_as(plan_block(builder->plan, BLOCK_MOMENTUM, 0, 1, TYPE_F32), builder->images, l->out);
            node_add_gradient(builder, input_node(l, builder, 0), t);
        };
        last->kind = &probe;
        last->head = &head;
    }
};

struct Probe : SinglePass {
    Tensor output, gradients;
    std::vector<float> planes, direction;

    Probe(const Network &network, const Target &target) : SinglePass(network, target, true)
    {
        output = keep_output(net->layer_count - 1);
        gradients = param_lines(&plan, &net->layout, BLOCK_GRADIENT, TYPE_F32);
        Tensor vectors = plan_block(&plan, BLOCK_VECTOR_GRADIENTS, 0, 1, TYPE_F32), first_lines = gradients;
        first_lines.h = (int)(net->layout.vectors_end / PARAM_LINE);
        vectors = tensor_as(vectors, 1, tensor_shape(first_lines));
        plan_sum(&plan, {1, {{param_lines(&plan, &net->layout, BLOCK_WEIGHT_GRADIENTS, spec.type), 0, false}}},
                 gradients);
        plan_sum(&plan, {1, {{vectors, 0, false}}}, first_lines);
        load(tensor_bytes(output));
        planes = random_values((size_t)spec.images * spec.w * spec.h * 3, 2, 0, 1);
        direction = random_values(tensor_pixels(output) * output.stride, 3, -1, 1);
        require(executor_write(&executor, BLOCK_MOMENTUM, direction.data(), tensor_bytes(output), &err), err);
    }

    double loss()
    {
        run(planes);
        std::vector<float> pixels = fetch<float>(plan_address(&plan, output), direction.size());
        return std::inner_product(pixels.begin(), pixels.end(), direction.begin(), 0.0, std::plus<>(),
                                  [](double a, double b) { return a * b; });
    }

    // And the shares of the running statistics.
    std::vector<float> gradient()
    {
        run(planes);
        return fetch<float>(executor.blocks[BLOCK_GRADIENT], net->layout.size);
    }
};

// Moves each array along its computed gradient plus as much of a random direction, so that missing terms show too.
static void expect_finite_differences(const std::string &brief, bool kinks)
{
    ProbedNetwork net(brief);
    Probe probe(net, CPU);
    std::vector<float> gradient = probe.gradient(), start(net.params, net.params + net.layout.size);
    double whole = std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++) {
        if (p->role == PARAM_MEANS || p->role == PARAM_VARIANCES) continue;
        std::vector<float> own = net.array(gradient.data(), (int)(p - net.layout.params)),
                           way = random_values(own.size(), 4, -1.7f, 1.7f);
        double size = std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0)),
               step = kinks ? 4e-4 : 2e-3, predicted = 0;
        for (size_t i = 0; i < own.size(); i++) {
            way[i] = (float)(way[i] / std::sqrt(own.size()) + own[i] / (size + 1e-3 * whole));
            predicted += (double)way[i] * own[i];
        }
        auto loss_at = [&](double distance) {
            for (int i = 0; i < (int)own.size(); i++) {
                size_t at = param_position(p, i / p->taps / p->channels, i / p->taps % p->channels, i % p->taps);
                net.params[at] = (float)(start[at] + distance * way[i]);
            }
            return distance == 0 ? 0 : probe.loss();
        };
        // Of fourth order, since batch norm over few values curves sharply.
        double measured = (8 * (loss_at(step) - loss_at(-step)) - loss_at(2 * step) + loss_at(-2 * step)) / (12 * step);
        loss_at(0);
        EXPECT_NEAR(predicted, measured, (kinks ? 3e-2 : 1e-3) * (size + 0.05 * whole))
            << "layer " << p->layer << ", role " << (int)p->role << " of " << brief;
    }
}

struct Backward : testing::TestWithParam<std::string> {
};

TEST_P(Backward, MatchesFiniteDifferences)
{
    expect_finite_differences(CASES.at(GetParam()).brief, CASES.at(GetParam()).kinks);
}

INSTANTIATE_TEST_SUITE_P(Layers, Backward, testing::ValuesIn(case_names()),
                         [](const auto &test) { return test.param; });

// Pieces and terms in every combination that the plan builder has to sort out.
static std::string random_wiring(Random *random)
{
    std::string brief = "batch=2 width=4 height=4 | conv bn filters=16 activation=mish";
    std::vector<int> channels = {16};
    auto earlier = [&] { return random_int(random, 0, (int)channels.size() - 1); };
    while (channels.size() < 12) {
        int kind = random_int(random, 0, 3), first = earlier(), second = earlier();
        if (kind == 0) {
            channels.push_back(random_coin(random) ? 8 * random_int(random, 1, 3) : random_int(random, 2, 20));
            brief += " | conv bn activation=swish filters=" + std::to_string(channels.back());
        } else if (kind == 1) {
            channels.push_back(channels.back());
            brief += " | shortcut from=" + std::to_string(first);
        } else {
            int groups = kind == 3 && channels.back() % 2 == 0 && channels[second] % 2 == 0 ? 2 : 1;
            channels.push_back((channels.back() + channels[second]) / groups);
            brief += " | route layers=" +
                     (random_coin(random) ? "-1," + std::to_string(second) : std::to_string(second) + ",-1") +
                     " groups=" + std::to_string(groups) +
                     " group_id=" + std::to_string(random_int(random, 0, groups - 1));
        }
    }
    return brief + TAIL;
}

TEST(RandomWiring, MatchesFiniteDifferences)
{
    Random random = {5};
    for (int i = 0; i < 60; i++) expect_finite_differences(random_wiring(&random), false);
}

TEST(Dropout, DropsItsShareAndKeepsTheMeanAndChangesWithTheImage)
{
    TempFolder folder;
    TestNetwork net(folder.write("net.cfg", cfg_text("batch=2 width=64 height=64 | dropout probability=0.25")));
    SinglePass pass(net, CPU, true);
    Tensor output = pass.keep_output(1);
    pass.load();
    pass.run(std::vector<float>((size_t)2 * 3 * 64 * 64, 3));
    std::vector<float> values = pass.read(output);
    auto half = values.begin() + (ptrdiff_t)values.size() / 2;
    double dropped = (double)std::count(values.begin(), values.end(), 0.f),
           kept = (double)std::count(values.begin(), values.end(), 4.f);
    EXPECT_EQ(dropped + kept, values.size());
    EXPECT_NEAR(dropped / (dropped + kept), 0.25, 0.01);
    EXPECT_FALSE(std::equal(values.begin(), half, half));
}

// A GPU function that is declared but not defined links all the same, as null. This finds it without a GPU.
TEST(CudaBuild, HasAGpuFunctionForEveryStep)
{
    if (!sum_gpu) GTEST_SKIP() << "needs a build with CUDA";
    for (const auto &[name, tested] : CASES) {
        ProbedNetwork net(tested.brief);
        const Settings &s = net.settings;
        for (bool training : {false, true}) {
            MicroBatchSpec spec = {TYPE_BF16, training, settings_batch(&s), s.mini_batch, s.width, s.height, true};
            Plan plan;
            PlanBuilder builder;
            EXPECT_TRUE(network_build_plan(&net, &spec, H100, &plan, &builder, &net.err)) << net.err.message;
            for (const Step *step = plan.steps; step < plan.steps + plan.step_count; step++)
                EXPECT_TRUE(step->kernel->gpu) << '"' << step->kernel->name << "\" of the case " << name;
            plan_free(&plan);
        }
    }
}

struct GpuLayers : testing::TestWithParam<std::tuple<std::string, Target>> {
    const Target target = std::get<1>(GetParam());
    const Case &tested = CASES.at(std::get<0>(GetParam()));

    void SetUp() override
    {
        NEED_TARGET(target);
    }
};

static void expect_training_as_on_the_cpu(const Case &tested, const Target &target)
{
    ProbedNetwork net(tested.brief);
    Probe cpu(net, CPU), gpu(net, target);
    std::vector<float> expected = cpu.gradient(), result = gpu.gradient();
    EXPECT_LE(relative_error(gpu.read(gpu.output), cpu.read(cpu.output)), output_bound(target));

    // An array whose gradient cancels out, as a bias's before batch norm does, is judged against the largest one.
    std::vector<double> sizes(net.layout.count);
    for (int i = 0; i < net.layout.count; i++) {
        std::vector<float> own = net.array(expected.data(), i);
        sizes[i] = std::sqrt(std::inner_product(own.begin(), own.end(), own.begin(), 0.0));
    }
    for (int i = 0; i < net.layout.count; i++) {
        const Param &p = net.layout.params[i];
        double minimum = p.role == PARAM_MEANS || p.role == PARAM_VARIANCES
                             ? 0
                             : 0.1 * *std::max_element(sizes.begin(), sizes.end());
        double error = 0;
        for (size_t k = p.offset; k < p.offset + p.size; k++) error += std::pow((double)result[k] - expected[k], 2);
        EXPECT_LE(std::sqrt(error), gradient_bound(target, tested.kinks) * std::max(sizes[i], minimum))
            << "layer " << p.layer << ", role " << (int)p.role;
    }
    EXPECT_EQ(gpu.gradient(), result) << "a second run differs";
}

TEST_P(GpuLayers, EqualTheCpuInTraining)
{
    expect_training_as_on_the_cpu(tested, target);
}

TEST_P(GpuLayers, EqualTheCpuInInference)
{
    TempFolder folder;
    TestNetwork net(folder.write("net.cfg", cfg_text(tested.brief)));
    auto output_on = [&](const Target &where) {
        SinglePass pass(net, where, false);
        Tensor output = pass.keep_output(net.layer_count - 1);
        pass.load();
        pass.run(random_values((size_t)pass.spec.images * pass.spec.w * pass.spec.h * 3, 2, 0, 1));
        return pass.read(output);
    };
    EXPECT_LE(relative_error(output_on(target), output_on(CPU)), output_bound(target));
}

TEST(GpuWinograd, EqualsTheCpuOverSeveralRoundsOfTiles)
{
    NEED_TARGET(GPU_FP32_CUBLAS);
    const std::string conv = " | conv bn size=3 activation=swish filters=";
    expect_training_as_on_the_cpu({false, "batch=3 width=141 height=138" + conv + "16" + conv + "64" + conv + "72"},
                                  GPU_FP32_CUBLAS);
}

TEST(GpuWinograd, EqualsTheCpuOnALayerTooWideForShares)
{
    NEED_TARGET(GPU_FP32_CUBLAS);
    expect_training_as_on_the_cpu({false, "batch=9 width=15 height=13 | conv bn filters=264 activation=swish | conv bn "
                                          "filters=256 size=3 activation=swish"},
                                  GPU_FP32_CUBLAS);
}

// Enough tiles that every block of the persistent kernels takes several.
TEST(GpuLayers16Bit, EqualFp32OnALargeInput)
{
    NEED_TARGET(GPU_FP16);
    const std::string conv = " | conv bn size=3 activation=swish filters=";
    ProbedNetwork net("batch=8 subdivisions=2 width=204 height=180" + conv + "16" + conv + "32" + conv + "32" + conv +
                      "64 stride=2" + conv + "64" + TAIL);
    Probe exact(net, GPU_FP32), half(net, GPU_FP16);
    std::vector<float> expected = exact.gradient(), result = half.gradient();
    EXPECT_LE(relative_error(half.read(half.output), exact.read(exact.output)), output_bound(GPU_FP16));
    for (int i = 0; i < net.layout.count; i++)
        EXPECT_LE(relative_error(net.array(result.data(), i), net.array(expected.data(), i)),
                  gradient_bound(GPU_FP16, false))
            << "array " << i;
}

INSTANTIATE_TEST_SUITE_P(Layers, GpuLayers,
                         testing::Combine(testing::ValuesIn(case_names()), testing::ValuesIn(GPU_TARGETS)),
                         CaseOnTarget());
