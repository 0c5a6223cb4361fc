// What an update does beyond the golden cases: subdivisions, freezing, Adam, the average, and the gradient scaler
// against overflow.
#include "train/trainer.h"

#include <numeric>

#include "single_pass.h"
#include "train/checkpoint.h"
#include "train/optimizer.h"

static std::string small_cfg(const std::string &second_layer_keys, const std::string &net_keys = "")
{
    const std::string conv = "[conv]\nbatch_normalize=1\nsize=3\npad=1\nactivation=leaky\n";
    return "[net]\nbatch=32\nsubdivisions=16\nwidth=16\nheight=12\nchannels=3\nlearning_rate=0.01\ndecay=0.01\nmax_"
           "batches=9\n" +
           net_keys + "\n" + conv + "filters=16\n[maxpool]\nstride=2\n" + conv + "filters=8\n" + second_layer_keys +
           "\n" + conv +
           "filters=8\n[conv]\nfilters=12\nactivation=linear\n[yolo]\nclasses=1\nnum=2\nanchors=3,4,8,6\n";
}

// The arrays of its layers 0, 2 and 3.
enum {
    FIRST_BIASES = 0,
    FIRST_MEANS = 2,
    FIRST_WEIGHTS = 4,
    SECOND_BIASES,
    SECOND_SCALES,
    SECOND_MEANS,
    SECOND_WEIGHTS = 9,
    THIRD_BIASES
};

struct Updates : testing::TestWithParam<Target> {
    TempFolder folder;
    std::vector<GradScaler> guards;
    std::vector<float> average;  // at the end, if there is one
    std::vector<std::vector<float>> gradients,
        history;  // of each iteration; the parameters before the first, and after each

    void SetUp() override
    {
        NEED_TARGET(GetParam());
    }

    // The parameters after some iterations. The first image of `poisoned_iteration` holds an infinity.
    std::vector<float> train(TestNetwork &net, int iterations, int images_at_once, int poisoned_iteration = 0)
    {
        constexpr size_t IMAGE = (size_t)16 * 12 * 3;
        Size size = {16, 12};
        TrainerOptions options = {GetParam().precision, 1, &size, 1, images_at_once, 0, true};
        Trainer trainer;
        require(trainer_open(&trainer, &net, target_device(GetParam()), &options, &net.err), net.err);
        EXPECT_EQ(trainer.spec.images, images_at_once);
        auto read = [&](Block block) {
            std::vector<float> values(net.layout.size);
            require(executor_read(&trainer.executor, block, values.data(), values.size() * sizeof(float), &net.err),
                    net.err);
            return values;
        };
        guards.clear();
        gradients.clear();
        history = {read(BLOCK_PARAMS)};
        for (int image = 0; image < 32 * iterations; image += images_at_once) {
            Feed feed = trainer_feed(&trainer);
            for (int i = 0; i < images_at_once; i++) {
                std::vector<float> values = random_values(IMAGE, image + i, 0.1f, 0.9f);
                feed.gt_boxes[i] = {{values[0], values[1], values[2] / 2, values[3] / 2}, 0};
                if (image + i == 32 * (poisoned_iteration - 1)) values[40] = INFINITY;
                std::copy(values.begin(), values.end(), (float *)feed.input + i * IMAGE);
            }
            std::iota(feed.first_gt, feed.first_gt + images_at_once + 1, 0);
            const Outcome *outcome = nullptr;
            require(trainer_submit(&trainer, image / 32 + 1, image - image % 32, size, &net.err) &&
                        trainer_collect(&trainer, &outcome, &net.err),
                    net.err);
            if (!outcome) continue;
            guards.push_back(outcome->scaler);
            gradients.push_back(read(BLOCK_GRADIENT));
            history.push_back(read(BLOCK_PARAMS));
        }
        if (net.settings.ema.decay > 0) average = read(BLOCK_EMA);
        trainer_close(&trainer);
        return history.back();
    }

    // A digit for each iteration: whether it changed that array.
    std::string moves(const TestNetwork &net, int array) const
    {
        std::string digits;
        for (size_t i = 1; i < history.size(); i++)
            digits += net.array(history[i].data(), array) == net.array(history[i - 1].data(), array) ? '0' : '1';
        return digits;
    }

    static std::vector<float> movement(const TestNetwork &net, std::vector<float> params)
    {
        std::transform(params.begin(), params.end(), net.params, params.begin(), std::minus<>());
        return params;
    }
};

TEST_P(Updates, SixteenMiniBatchesAtOnceComputeWhatSixteenPassesDo)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("")));
    std::vector<float> separate = movement(net, train(net, 2, 2));
    EXPECT_LE(relative_error(movement(net, train(net, 2, 32)), separate), output_bound(GetParam()));
    EXPECT_LE(relative_error(movement(net, train(net, 2, 8)), separate), output_bound(GetParam()));

    net.settings.subdivisions = 1, net.settings.mini_batch = 32;
    EXPECT_GT(relative_error(movement(net, train(net, 2, 32)), separate), 0.1) << "one large mini-batch is other maths";
}

TEST_P(Updates, StopbackwardFreezesEarlierLayersAndItsOwnOnlyDecays)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("stopbackward=1")));
    std::vector<float> trained = train(net, 1, 32);
    for (int i = 0; i < net.layout.count; i++) {
        const Param &p = net.layout.params[i];
        std::vector<float> before = net.array(net.params, i), after = net.array(trained.data(), i);
        if (p.layer == 2 && p.role == PARAM_WEIGHTS) {
            for (float &weight : before) weight *= 1 - 0.01f * 0.01f;
            EXPECT_LE(relative_error(after, before), 1e-6);
        } else {
            bool moves = p.layer > 2 || (p.layer == 2 && p.role >= PARAM_MEANS);
            EXPECT_EQ(after != before, moves) << "layer " << p.layer << ", role " << (int)p.role;
        }
    }
}

TEST_P(Updates, ALargerStopbackwardHoldsOnlyForThatManyIterations)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("stopbackward=2")));
    std::vector<float> held = train(net, 2, 32), released = train(net, 3, 32);
    EXPECT_EQ(net.array(held.data(), FIRST_BIASES), net.array(net.params, FIRST_BIASES));
    EXPECT_NE(net.array(held.data(), FIRST_MEANS), net.array(net.params, FIRST_MEANS));
    EXPECT_NE(net.array(released.data(), FIRST_BIASES), net.array(net.params, FIRST_BIASES));
}

TEST_P(Updates, ALayersLearningRateScalesItsOwnStepAlone)
{
    TestNetwork plain(folder.write("plain.cfg", small_cfg(""))),
        net(folder.write("net.cfg", small_cfg("learning_rate=3")));
    std::vector<float> expected = movement(plain, train(plain, 1, 32));
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++)
        for (size_t i = 0; p->layer == 2 && !is_statistic(p->role) && i < p->size; i++) expected[p->offset + i] *= 3;
    EXPECT_LE(relative_error(movement(net, train(net, 1, 32)), expected), 1e-4);
}

TEST_P(Updates, ALayerIsHeldAsItsKeysSayWhileItsStatisticsMove)
{
    const struct {
        const char *keys, *net_keys, *first, *second;
    } cases[] = {
        {"dont_update=2", "", "1111", "0011"},
        {"burnin_update=2", "burn_in=2\npower=1", "1111", "0001"},
        {"train_only_bn=1", "", "0000", "0000"},
        {"stopbackward=2", "adam=1", "0011", "0011"},
    };
    for (const auto &c : cases) {
        TestNetwork net(folder.write("net.cfg", small_cfg(c.keys, c.net_keys)));
        train(net, 4, 32);
        for (int array : {FIRST_BIASES, FIRST_WEIGHTS}) EXPECT_EQ(moves(net, array), c.first) << c.keys;
        for (int array : {SECOND_SCALES, SECOND_WEIGHTS}) EXPECT_EQ(moves(net, array), c.second) << c.keys;
        for (int array : {FIRST_MEANS, SECOND_MEANS, THIRD_BIASES}) EXPECT_EQ(moves(net, array), "1111") << c.keys;
    }
}

TEST_P(Updates, ClipBoundsALayersWeightsAlone)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("clip=0.05")));
    std::vector<float> trained = train(net, 1, 32);
    auto largest = [&](int array) {
        std::vector<float> values = net.array(trained.data(), array);
        auto [low, high] = std::minmax_element(values.begin(), values.end());
        return std::max(-*low, *high);
    };
    EXPECT_EQ(largest(SECOND_WEIGHTS), 0.05f);
    EXPECT_GT(std::min(largest(SECOND_SCALES), largest(FIRST_WEIGHTS)), 0.1f);
}

// Kingma and Ba's algorithm 1, fed with the trainer's own gradients. The held layer counts its steps from its first.
// The second layer's five filters are padded to eight, and 16 micro-batches make up the gradient.
TEST_P(Updates, ClippingBringsTheNormOfTheMeanGradientDownToItsLimit)
{
    auto cfg = [](const std::string &keys) {
        std::string text = small_cfg("", keys);
        return text.replace(text.find("filters=8"), 9, "filters=5").replace(text.find("decay=0.01"), 10, "decay=0.00");
    };
    // The first step of SGD is the rate times the mean gradient.
    auto step_of = [&](const std::string &keys, int images_at_once, std::vector<float> *statistics) {
        TestNetwork net(folder.write("net.cfg", cfg(keys)));
        std::vector<float> moved = movement(net, train(net, 1, images_at_once)), step;
        for (int i = 0; i < net.layout.count; i++) {
            std::vector<float> values = net.array(moved.data(), i);
            std::vector<float> *to = is_statistic(net.layout.params[i].role) ? statistics : &step;
            to->insert(to->end(), values.begin(), values.end());
        }
        return step;
    };
    for (int images_at_once : {2, 32}) {
        std::vector<float> statistics, clipped_statistics, unused;
        std::vector<float> free = step_of("", images_at_once, &statistics);
        double norm = sqrt(std::inner_product(free.begin(), free.end(), free.begin(), 0.0)) / 0.01;
        auto limit = [&](double share) { return "clip_grad_norm=" + std::to_string(share * norm); };
        EXPECT_LE(relative_error(step_of(limit(1.01), images_at_once, &unused), free), 1e-4);
        std::vector<float> clipped = step_of(limit(0.25), images_at_once, &clipped_statistics);
        for (float &value : clipped) value *= 4;
        EXPECT_LE(relative_error(clipped, free), 1e-4);
        EXPECT_LE(relative_error(clipped_statistics, statistics), 1e-5);
    }
}

TEST_P(Updates, ClippingLeavesNoTraceOfAnIterationThatOverflows)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("", "clip_grad_norm=0.1")));
    std::vector<float> params = train(net, 3, 8, 2);
    EXPECT_EQ(moves(net, FIRST_WEIGHTS), "101");
    EXPECT_TRUE(std::all_of(params.begin(), params.end(), [](float value) { return std::isfinite(value); }));
}

TEST_P(Updates, AdamIsTheTextbooks)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("dont_update=1", "adam=1\nB1=0.8\nB2=0.95\neps=0.01")));
    train(net, 4, 32);
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++) {
        for (size_t i = p->offset; !is_statistic(p->role) && i < p->offset + p->size; i++) {
            double mean = 0, squares = 0;
            for (int k = p->layer == 2, step = 1; k < 4; k++, step++) {
                double g = gradients[k][i] - 0.01 * 32 * history[k][i];
                mean = 0.8 * mean + 0.2 * g;
                squares = 0.95 * squares + 0.05 * g * g;
                double move =
                    mean / (1 - std::pow(0.8, step)) / (std::sqrt(squares / (1 - std::pow(0.95, step))) + 0.01);
                ASSERT_NEAR(history[k + 1][i], history[k][i] + 0.01 * move, 1e-6)
                    << "layer " << p->layer << ", step " << step;
            }
        }
    }
}

// Adam's first step is the rate times the gradient's sign.
TEST_P(Updates, AdamWShrinksOnlyWeightsAndKeepsThatOutOfItsMeans)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("", "adamw=1\neps=0.01")));
    net.settings.decay = 2;
    train(net, 1, 32);
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++)
        for (size_t i = p->offset; !is_statistic(p->role) && i < p->offset + p->size; i++) {
            double g = gradients[0][i], kept = p->role == PARAM_WEIGHTS ? 0.98 : 1;
            ASSERT_NEAR(history[1][i], kept * history[0][i] + 0.01 * g / (std::abs(g) + 0.01), 1e-6) << p->layer;
        }
}

// Jordan's iteration on a matrix of `rows` rows, in double precision.
static std::vector<double> newton_schulz(std::vector<double> x, size_t rows)
{
    size_t columns = x.size() / rows;
    double norm = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
    for (double &value : x) value /= norm;
    for (int step = 0; step < 5; step++) {
        std::vector<double> gram(rows * rows);
        for (size_t i = 0; i < gram.size(); i++)
            for (size_t k = 0; k < columns; k++) gram[i] += x[i / rows * columns + k] * x[i % rows * columns + k];
        auto times_gram = [&](const std::vector<double> &m) {
            std::vector<double> product(m.size());
            for (size_t i = 0; i < m.size(); i++)
                for (size_t k = 0; k < rows; k++)
                    product[i] += gram[i / columns * rows + k] * m[k * columns + i % columns];
            return product;
        };
        std::vector<double> cubic = times_gram(x), quintic = times_gram(cubic);
        for (size_t i = 0; i < x.size(); i++) x[i] = 3.4445 * x[i] - 4.775 * cubic[i] + 2.0315 * quintic[i];
    }
    return x;
}

// The hidden layers are wide and tall, and have padded filters and channels. On a GPU the first two share a group. In
// bf16 each iteration rounds three times, and multiplies what came before by up to 3.4.
TEST_P(Updates, MuonStepsHiddenLayersAlongTheirOrthogonalisedMomentum)
{
    const std::string conv = "[conv]\nbatch_normalize=1\npad=1\nactivation=leaky\n";
    TestNetwork net(folder.write(
        "net.cfg", small_cfg(conv + "size=3\nfilters=21\n" + conv + "size=1\nfilters=72", "muon=1\nB1=0.8\neps=0.01")));
    net.settings.decay = 2;
    train(net, 2, 16);
    int hidden = 0;
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++) {
        if (p->role != PARAM_WEIGHTS) continue;
        if (p->layer == 0 || p->layer == net.layer_count - 2) {
            double g = gradients[0][p->offset];
            EXPECT_NEAR(history[1][p->offset], 0.98 * history[0][p->offset] + 0.01 * g / (std::abs(g) + 0.01), 1e-6);
            continue;
        }
        std::vector<double> momentum;
        std::vector<float> moved, expected;
        param_walk(p, false, [&](size_t i) {
            double mean = 0.8 * 0.2 * gradients[0][i] + 0.2 * gradients[1][i];
            momentum.push_back(0.8 * mean + 0.2 * gradients[1][i]);
            moved.push_back(history[2][i] - 0.98f * history[1][i]);
        });
        double scale = 0.01 * 0.2 * std::sqrt(std::max(p->filters, p->channels * p->taps));
        for (double value : newton_schulz(momentum, p->filters)) expected.push_back((float)(scale * value));
        EXPECT_LE(relative_error(moved, expected), GetParam().precision == PRECISION_BF16 ? 16.0 / 256 : 1e-3)
            << p->layer;
        auto is_set = [](float value) { return value != 0; };
        EXPECT_EQ(std::count_if(&history[2][p->offset], &history[2][p->offset] + p->size, is_set), moved.size());
        hidden++;
    }
    EXPECT_EQ(hidden, 4);
}

TEST_P(Updates, AnAverageThatIsTheResultWarmsUpTakesInTheStatisticsAndLeavesTrainingAlone)
{
    TestNetwork plain(folder.write("plain.cfg", small_cfg("learning_rate=2"))),
        net(folder.write("net.cfg", small_cfg("learning_rate=2", "ema_alpha=0.2\nema_final=1")));
    std::vector<float> without = train(plain, 4, 32);
    EXPECT_EQ(train(net, 4, 32), without);
    const float keeps[] = {0.1f, 2.f / 11, 0.2f, 0.2f};
    std::vector<float> expected = history[0];
    for (int k = 0; k < 4; k++)
        for (size_t i = 0; i < expected.size(); i++)
            expected[i] = keeps[k] * expected[i] + (1 - keeps[k]) * history[k + 1][i];
    EXPECT_LE(relative_error(movement(net, average), movement(net, expected)), 1e-4);
}

TEST_P(Updates, TheAverageReplacesTheWeightsAtItsLastIterationButNotTheStatistics)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("")));
    std::vector<float> expected = train(net, 5, 32);
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++)
        for (size_t i = p->offset; !is_statistic(p->role) && i < p->offset + p->size; i++)
            expected[i] = 0.75f * (0.75f * history[2][i] + 0.25f * history[3][i]) + 0.25f * history[4][i];
    net.settings.ema = {0.75f, 2, 5, false};
    train(net, 6, 32);
    EXPECT_LE(relative_error(movement(net, history[5]), movement(net, expected)), output_bound(GetParam()));
    EXPECT_EQ(moves(net, FIRST_WEIGHTS), "111111");
}

TEST(UpdateMemory, OnlyACfgThatAsksForThemPaysForAdamTheAverageOrLayerRules)
{
    TempFolder folder;
    auto extra_bytes = [&](const std::string &cfg) {
        TestNetwork net(folder.write("net.cfg", cfg));
        MicroBatchSpec spec = {TYPE_F32, true, 2, 2, 16, 12, false};
        const ExecutorSizes sizes = autobatch_blocks(&net, &spec);
        return std::array{sizes.blocks[BLOCK_SQUARES] > 0, sizes.blocks[BLOCK_EMA] > 0,
                          sizes.blocks[BLOCK_LAYER_OPTIONS] > 0};
    };
    EXPECT_EQ(extra_bytes(small_cfg("stopbackward=3")), (std::array{false, false, false}));
    EXPECT_EQ(extra_bytes(small_cfg("clip=1")), (std::array{false, false, true}));
    EXPECT_EQ(extra_bytes(small_cfg("", "adam=1")), (std::array{true, false, true}));
}

TEST(Snapshot, OfARankThatSavesNothingHoldsOnlyWhatIsScored)
{
    TempFolder folder;
    TestNetwork net(folder.write("net.cfg", small_cfg("", "adam=1\nema_alpha=0.2\nema_final=1")));
    Size size = {16, 12};
    TrainerOptions options = {PRECISION_FP32, 1, &size, 1, 0, 0, true};
    Trainer trainer;
    Checkpoints checkpoints = {};
    DataFile data = {};
    std::vector<float> average = random_values(net.layout.size, 1, -1, 1);
    require(trainer_open(&trainer, &net, target_device(CPU), &options, &net.err) &&
                executor_write(&trainer.executor, BLOCK_EMA, average.data(), average.size() * sizeof(float), &net.err),
            net.err);
    EXPECT_TRUE(checkpoints_open(&checkpoints, &net, &data, nullptr, trainer.device, nullptr, &net.arena, &net.err));
    EXPECT_TRUE(checkpoints_snapshot(&checkpoints, &trainer, &net.err));
    EXPECT_EQ(std::vector<float>(checkpoints.params, checkpoints.params + average.size()), average);
    EXPECT_EQ(std::count(checkpoints.blocks, checkpoints.blocks + ARRAY_COUNT, nullptr), ARRAY_COUNT);
    checkpoints_close(&checkpoints);
    trainer_close(&trainer);
}

TEST_P(Updates, AnIterationThatOverflowsChangesNothingAndTheNextGoesOn)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("")));
    std::vector<float> one = train(net, 1, 8);
    EXPECT_EQ(train(net, 2, 8, 2), one);
    std::vector<float> three = train(net, 3, 8, 2);
    EXPECT_TRUE(!guards[0].skipped && guards[1].skipped && !guards[2].skipped);
    EXPECT_EQ(guards[1].loss_scale, guards[0].loss_scale * (GetParam().precision == PRECISION_FP16 ? 0.5f : 1));
    EXPECT_NE(three, one);
    EXPECT_TRUE(std::all_of(three.begin(), three.end(), [](float x) { return std::isfinite(x); }));
}

// The loss is made of the gradient's squares, and these overflow. Scaled down again, the gradient itself is an ordinary
// one.
TEST_P(Updates, AnInfiniteLossSkipsTheUpdateAlthoughItsGradientIsFinite)
{
    TestNetwork net(folder.write("net.cfg", small_cfg("") + "obj_normalizer=1e20\ndelta_normalizer=1e-20\n"));
    EXPECT_EQ(train(net, 1, 8), std::vector<float>(net.params, net.params + net.layout.size));
    EXPECT_EQ(guards[0].skipped, OVERFLOW_OF_LOSS);
}

INSTANTIATE_TEST_SUITE_P(Targets, Updates, testing::Values(CPU, GPU_FP32, GPU_FP16, GPU_BF16),
                         [](const auto &test) { return test.param.name; });

TEST(Autobatch, WarnsOnceAMiniBatchHasToBeSplit)
{
    TempFolder folder;
    TestNetwork net(folder.write("net.cfg", small_cfg("")));
    const Size size = {512, 512};
    const TrainerOptions options = {PRECISION_FP32, 1, &size, 1, 0, 0, false};
    static size_t free_bytes = 1024 * MIB;
    Device device = *target_device(CPU);
    device.available = [](Device *) { return free_bytes; };
    Error err = {};
    Autobatch autobatch;
    auto warnings = [&] {
        testing::internal::CaptureStderr();
        EXPECT_TRUE(trainer_autobatch(&net, &device, &options, &autobatch, &err)) << err.message;
        return testing::internal::GetCapturedStderr();
    };
    EXPECT_EQ(warnings(), "");
    free_bytes = executor_bytes(&autobatch.sizes);
    EXPECT_NE(warnings().find("training with subdivisions=32, so that batch norm sees 1 images"), std::string::npos);
    EXPECT_EQ(autobatch.spec.mini_batch, 1);
}
