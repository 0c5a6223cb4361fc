// Blocks, scales and attention. layers_test.cpp has their gradients.
#include "network_fixture.h"
#include "single_pass.h"

static const std::string START = "[net]\nwidth=64\nheight=32\nchannels=3\n"                // from line 1
                                 "[conv]\nfilters=16\nsize=3\npad=1\nbatch_normalize=1\n"  // 5: layer 0
                                 "[c2f]\nfilters=32\nrepeats=2\nshortcut=1\n"              // 10: layer 1
                                 "[maxpool]\nstride=2\n[sppf]\nfilters=24\n"               // 14: layers 2 and 3
                                 "[upsample]\n[route]\nlayers=-1,1\n"                      // 18: layers 4 and 5
                                 "[detect]\nfrom=5,-3\nclasses=3\n";                       // 21: layer 6

struct Blocks : NetworkFixture {
    bool read_start(const Changes &changes = {})
    {
        return read(changes, DETECTING, START);
    }

    std::string refusal(const Changes &changes)
    {
        return errors(changes, DETECTING, START);
    }

    const Layer &layer(const std::string &name) const
    {
        const Layer *begin = net.layers, *end = begin + net.layer_count;
        const Layer *found = std::find_if(begin, end, [&](const Layer &l) { return l.name == name; });
        EXPECT_NE(found, end) << name;
        return found < end ? *found : *begin;
    }

    std::string inputs_of(const std::string &name) const
    {
        std::string names;
        const Layer &l = layer(name);
        for (int i = 0; i < l.input_count; i++) names += (i ? " " : "") + std::string(layer_input_name(&l, i));
        return names;
    }
};

// The published counts leave out the running statistics, and include the 16 constants of the DFL.
TEST(ShippedModels, HaveThePublishedNumbersOfParameters)
{
    const std::map<std::string, std::vector<size_t>> published = {
        {"yolov5u", {2654816, 9153152, 25111456, 53225024, 97276448}},
        {"yolov8", {3157200, 11166560, 25902640, 43691520, 68229648}},
        {"yolo11", {2624080, 9458752, 20114688, 25372160, 56966176}},
        {"yolo26", {2572280, 10009784, 21896248, 26299704, 58993368}}};
    TempFolder folder;
    for (const auto &[family, counts] : published) {
        std::string text = read_file("cfg/" + family + ".cfg"), key = "model_scale=";
        for (size_t scale = 0; scale < counts.size(); scale++) {
            text[text.find(key) + key.size()] = "nsmlx"[scale];
            Network net;
            Error err = {};
            EXPECT_TRUE(network_read(&net, folder.write("a.cfg", text).c_str(), true, &err)) << err.message;
            size_t count = family == "yolo26" ? 0 : 16;
            for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++)
                count += p->role <= PARAM_SCALES ? param_values(p) : 0;
            EXPECT_EQ(count, counts[scale]) << family << " at scale "
                                            << "nsmlx"[scale];
            network_free(&net);
        }
    }
}

TEST_F(Blocks, NumbersCountTheUsersSectionsAndNamesFollowTheModules)
{
    ASSERT_TRUE(read_start()) << err.message;
    EXPECT_EQ(inputs_of("model.1.cat"), "model.1.cv1 model.1.m.0.add model.1.m.1.add");
    EXPECT_EQ(inputs_of("model.5"), "model.4 model.1.cv2");
    EXPECT_EQ(inputs_of("model.6.cv2.1.0"), "model.3.cv2");
    EXPECT_EQ(inputs_of("model.6"), "model.6.cv2.0.2 model.6.cv3.0.2 model.6.cv2.1.2 model.6.cv3.1.2");
    EXPECT_EQ(layer("model.1.m.1.cv2").section->line, 10);
    EXPECT_EQ(network_layers_before(&net, 2), layer("model.2").index);
    EXPECT_EQ(network_sections_in(&net, net.layer_count), 7);

    std::string table = capture_stderr([&] { network_print(&net); });
    EXPECT_TRUE(contains(table, "   1 c2f               64 x    32 x    32  6 convolutions\n   2 maxpool")) << table;
    EXPECT_TRUE(contains(table, "from 4, 1\n   6 detect")) << table;
    EXPECT_TRUE(contains(table, "from 5, 3, 12 convolutions")) << table;
}

TEST_F(Blocks, KeysForLearningHoldForAllTheirLayers)
{
    ASSERT_TRUE(read_start({{"repeats=2", "repeats=2\nstopbackward=1\nlearning_rate=0.5"}})) << err.message;
    EXPECT_EQ(last_stop(&net), layer("model.1.cv2").index);
    for (int i = 0; i < net.layer_count; i++)
        EXPECT_EQ(net.layers[i].learning.rate, net.layers[i].number == 1 ? 0.5 : 1);
}

TEST_F(Blocks, OneToOneBranchesPassNoGradientBackUnlessTheyAreAlone)
{
    ASSERT_TRUE(read_start({{"classes=3", "classes=3\none2one=1"}})) << err.message;
    EXPECT_EQ(inputs_of("model.6.one2one_cv3.1.0"), "model.6.detach.1");
    EXPECT_TRUE(layer("model.6.detach.1").only_forward);
    ASSERT_TRUE(read_start({{"classes=3", "classes=3\none2one=1\none2many=0"}})) << err.message;
    EXPECT_EQ(inputs_of("model.6.one2one_cv3.1.0"), "model.3.cv2");
}

TEST_F(Blocks, EachMistakeGetsOneMessageAtTheUsersLine)
{
    const std::string scales = "channels=3\nwidth_multiple=";
    const std::vector<std::pair<Changes, std::string>> cases = {
        {{{"[c2f]", "[c2ff]"}}, "a.cfg:10: [c2ff]: no such kind of layer; did you mean [c2f]?"},
        {{{"filters=32\n", ""}}, "a.cfg:10: [c2f]: needs `filters`, such as filters=128"},
        {{{"repeats=2", "repeats=1000000"}}, "a.cfg:12: repeats=1000000: out of range; use 1 to 32"},
        {{{"repeats=2", "repeat=2"}},
         "a.cfg:12: repeat=2: unknown key in [c2f]; did you mean repeats? If not, remove the line"},
        {{{"repeats=2", "expansion=0.01"}},
         "a.cfg:12: expansion=0.01: leaves none of its 32 channels for the layers within"},
        {{{"filters=24", "filters=24\nshortcut=1"}},
         "a.cfg:18: shortcut=1: cannot add the input's 32 channels to 24 filters"},
        {{{"[sppf]\nfilters=24", "[c2psa]\nheads=3"}},
         "a.cfg:17: heads=3: 3 attention heads cannot share 16 channels; set `heads` to a divisor"},
        {{{"layers=-1,1", "layers=-1,5"}},
         "a.cfg:20: layers=-1,5: 5 is not a layer before this one, number 5; use 0 to 4, or -1 to -5"},
        {{{"from=5,-3\n", ""}}, "a.cfg:21: [detect]: needs `from`, the layers to read, such as from=-1"},
        {{{"classes=3", "classes=0"}}, "a.cfg:23: classes=0: out of range; use 1 to 100000"},
        {{{"channels=3", scales + "1,2"}},
         "a.cfg:5: width_multiple=1,2: give one value, or one for each of the scales n, s, m, l and x"},
        {{{"channels=3", scales + "1,1,1,1,2"}},
         "a.cfg:5: width_multiple=1,1,1,1,2: has a value for each scale, so [net] must pick one, as with "
         "model_scale=n"},
    };
    for (const auto &[changes, message] : cases) EXPECT_EQ(refusal(changes), message);
}

TEST_F(Blocks, WeightsMayEndBetweenBlocksButNotWithinOne)
{
    ASSERT_TRUE(read_start() && network_init_params(&net, 1, &err)) << err.message;
    ASSERT_TRUE(weights_save(&net, net.params, 0, network_layers_before(&net, 2), "whole.weights", &err));
    ASSERT_TRUE(weights_save(&net, net.params, 0, layer("model.1.cv2").index, "cut.weights", &err));
    std::string said = capture_stderr([&] { EXPECT_TRUE(weights_load(&net, "whole.weights", WEIGHTS_SOME, &err)); });
    EXPECT_TRUE(contains(said, "holds layers 0 to 2; the other 4 start from random weights"));
    EXPECT_FALSE(weights_load(&net, "cut.weights", WEIGHTS_SOME, &err));
    EXPECT_TRUE(contains(err.message, "it ends within layer model.1.cv2"));
}

TEST_F(Blocks, TooManyLayersAreRefused)
{
    std::string blocks;
    for (int i = 0; i < 100; i++) blocks += "[c3k2]\nfilters=8\nattention=1\nrepeats=32\n";
    EXPECT_EQ(refusal({{"[maxpool]", blocks + "[maxpool]"}}),
              "a.cfg:50: [c3k2]: with it the network passes the limit of 4096 layers");
}

// A convolution of size 1 with a weight of 1 gives batch norm the input itself: two mini-batches of two values.
TEST(BatchnormKeys, SetEpsilonAndMomentum)
{
    TempFolder folder;
    TestNetwork net(folder.write("a.cfg",
                                 "[net]\nbatch=4\nsubdivisions=2\nwidth=1\nheight=1\nchannels=1\nbn_epsilon=0.44\n"
                                 "bn_momentum=0.25\n[conv]\nbatch_normalize=1\nactivation=linear\n"));
    const Param *by_role[PARAM_CONSTANTS];
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++) {
        by_role[p->role] = p;
        net.params[p->offset] = p->role == PARAM_BIASES ? 0 : 1;
    }
    SinglePass pass(net, CPU, true);
    Tensor output = pass.keep_output(0);
    pass.load();
    pass.run({1, 3, 7, 9});
    EXPECT_TRUE(all_close(pass.read(output), {-1 / 1.2f, 1 / 1.2f, -1 / 1.2f, 1 / 1.2f}));
    std::vector<float> shares = pass.fetch<float>(pass.executor.blocks[BLOCK_VECTOR_GRADIENTS], net.layout.vectors_end);
    EXPECT_FLOAT_EQ(shares[by_role[PARAM_MEANS]->offset], 0.75f * 0.25f * 2 + 0.25f * 8);
    EXPECT_FLOAT_EQ(shares[by_role[PARAM_VARIANCES]->offset], 0.75f * 0.25f * 2 + 0.25f * 2);
}

// The definition, for one query and one channel of the values.
static double attended(const std::vector<float> &planes, int pixels, int first, int keys, int query, int channel)
{
    auto at = [&](int c, int pixel) { return (double)planes[(size_t)(first + c) * pixels + pixel]; };
    double sum = 0, total = 0;
    for (int key = 0; key < pixels; key++) {
        double score = 0;
        for (int c = 0; c < keys; c++) score += at(c, query) * at(keys + c, key);
        double weight = std::exp(score / std::sqrt(keys));
        sum += weight * at(2 * keys + channel, key);
        total += weight;
    }
    return sum / total;
}

struct Attends : testing::TestWithParam<Target> {
};

// There are so many pixels that the queries take two chunks.
TEST_P(Attends, AsDefined)
{
    NEED_TARGET(GetParam());
    constexpr int IMAGES = 2, PIXELS = 59 * 51, HEADS = 2, KEYS = 2, VALUES = 3, CHANNELS = HEADS * (2 * KEYS + VALUES);
    TempFolder folder;
    TestNetwork net(folder.write(
        "a.cfg", "[net]\nbatch=2\nwidth=59\nheight=51\nchannels=14\n[attention]\nheads=2\nkey_channels=2\n"));
    SinglePass pass(net, GetParam(), false);
    Tensor output = pass.keep_output(0);
    pass.load();
    auto is_softmax = [](const Step &s) { return s.kernel->name == std::string("attention softmax"); };
    ASSERT_EQ(std::count_if(pass.plan.steps, pass.plan.steps + pass.plan.step_count, is_softmax), 2 * HEADS);
    std::vector<float> planes = random_values((size_t)IMAGES * CHANNELS * PIXELS, 1, -2, 2);
    for (size_t i = 0; i < planes.size(); i++) planes[i] += i / PIXELS % 2 ? 0.5f : -1;
    pass.run(planes);
    std::vector<float> all = pass.read(output), result, expected;
    for (int plane = 0; plane < IMAGES * HEADS * VALUES; plane++)
        for (int query = plane; query < PIXELS; query += 500) {
            result.push_back(all[(size_t)plane * PIXELS + query]);
            expected.push_back(
                (float)attended(planes, PIXELS, plane / VALUES * (2 * KEYS + VALUES), KEYS, query, plane % VALUES));
        }
    EXPECT_LE(relative_error(result, expected), output_bound(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(Attention, Attends, testing::ValuesIn(ALL_TARGETS), testing::PrintToStringParamName());
