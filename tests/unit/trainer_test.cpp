// What an update does beyond the golden cases: subdivisions, freezing, and the guard against overflow.
#include "train/trainer.h"

#include <numeric>

#include "single_pass.h"
#include "train/update.h"

static std::string small_cfg(const std::string &second_layer_keys)
{
    const std::string conv = "[conv]\nbatch_normalize=1\nsize=3\npad=1\nactivation=leaky\n";
    return "[net]\nbatch=32\nsubdivisions=16\nwidth=16\nheight=12\nchannels=3\nlearning_rate=0.01\ndecay=0.01\nmax_"
           "batches=9\n" +
           conv + "filters=16\n[maxpool]\nstride=2\n" + conv + "filters=8\n" + second_layer_keys + "\n" + conv +
           "filters=8\n[conv]\nfilters=12\nactivation=linear\n[yolo]\nclasses=1\nnum=2\nanchors=3,4,8,6\n";
}

struct Updates : testing::TestWithParam<Target> {
    TempFolder folder;
    std::vector<Guard> guards;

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
        guards.clear();
        for (int image = 0; image < 32 * iterations; image += images_at_once) {
            Feed feed = trainer_feed(&trainer);
            for (int i = 0; i < images_at_once; i++) {
                std::vector<float> values = random_values(IMAGE, image + i, 0.1f, 0.9f);
                feed.truths[i] = {{values[0], values[1], values[2] / 2, values[3] / 2}, 0};
                if (image + i == 32 * (poisoned_iteration - 1)) values[40] = INFINITY;
                std::copy(values.begin(), values.end(), (float *)feed.input + i * IMAGE);
            }
            std::iota(feed.first_truth, feed.first_truth + images_at_once + 1, 0);
            const Outcome *outcome = nullptr;
            require(trainer_submit(&trainer, image / 32 + 1, image - image % 32, size, &net.err) &&
                        trainer_collect(&trainer, &outcome, &net.err),
                    net.err);
            if (outcome) guards.push_back(outcome->guard);
        }
        std::vector<float> params(net.layout.size);
        require(engine_read(&trainer.engine, BLOCK_PARAMS, params.data(), params.size() * sizeof(float), &net.err),
                net.err);
        trainer_close(&trainer);
        return params;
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
    constexpr int FIRST_BIASES = 0, FIRST_MEANS = 2;
    std::vector<float> held = train(net, 2, 32), released = train(net, 3, 32);
    EXPECT_EQ(net.array(held.data(), FIRST_BIASES), net.array(net.params, FIRST_BIASES));
    EXPECT_NE(net.array(held.data(), FIRST_MEANS), net.array(net.params, FIRST_MEANS));
    EXPECT_NE(net.array(released.data(), FIRST_BIASES), net.array(net.params, FIRST_BIASES));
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
