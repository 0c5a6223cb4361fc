// Rotated and blended inputs, blur and noise.
#include "image/preprocess_effects.h"

#include "pixels.h"
#include "single_pass.h"

namespace
{

constexpr int W = 40, H = 24, AREA = W * H;

struct Preprocessed : testing::TestWithParam<Target> {
    Pixels pixels = noise_pixels(W, H, 1);
    InputTransform transform = transform_fit({nullptr, W, H, {}}, W, H, false);
    GroundTruth gt = {{0.5f, 0.5f, 0.5f, 0.5f}, 0};

    void SetUp() override
    {
        NEED_TARGET(GetParam());
    }

    // The planes of `transform`, whose patches all show `pixels`. It is the second of two, after one without effects.
    std::vector<float> preprocess(PreprocessNeeds needs)
    {
        struct Feed {
            InputTransform transforms[2];
            int first_gt[3];
            GroundTruth gt;
        };
        TempFolder folder;
        TestNetwork net(folder.write("net.cfg", "[net]\nwidth=1\nheight=1\nchannels=1\n[maxpool]\n"));
        SinglePass pass(net, GetParam(), false);
        plan_free(&pass.plan);
        plan_begin(&pass.plan, pass.device->hardware, &pass.err);
        auto field = [&](size_t offset) { return plan_block_at(&pass.plan, BLOCK_MOMENTUM, offset); };
        PreprocessOperands from = {field(0), field(offsetof(Feed, first_gt)), field(offsetof(Feed, gt))};
        Tensor input = pass.keep(plan_tensor(&pass.plan, 2, {H, W, pixels.c}, TYPE_F32));
        plan_preprocess(&pass.plan, needs, &from, input);
        pass.load(sizeof(Feed) + pixels.bytes.size());

        for (MosaicPatch &patch : transform.patches)
            patch.source.pixels = (uint8_t *)pass.executor.blocks[BLOCK_MOMENTUM] + sizeof(Feed);
        Feed feed = {{{}, transform}, {0, 0, 1}, gt};
        std::vector<uint8_t> bytes((uint8_t *)&feed, (uint8_t *)(&feed + 1));
        bytes.insert(bytes.end(), pixels.bytes.begin(), pixels.bytes.end());
        require(executor_write(&pass.executor, BLOCK_MOMENTUM, bytes.data(), bytes.size(), &pass.err) &&
                    pass.device->run(pass.device, &pass.plan, &pass.err),
                pass.err);
        std::vector<float> planes = pass.read(input);
        auto second = planes.begin() + (ptrdiff_t)planes.size() / 2;
        EXPECT_TRUE(std::all_of(planes.begin(), second, [](float value) { return value == 0.5f; }));
        return {second, planes.end()};
    }

    template <typename Function>
    static std::vector<float> planes_of(Function grey_level)
    {
        std::vector<float> planes((size_t)3 * AREA);
        for (int i = 0; i < 3 * AREA; i++) planes[i] = (float)(grey_level(i % W, i / W % H, i / AREA) / 255.0);
        return planes;
    }
};

// A quarter turn: the canvas's rows run down the image, three of its pixels to one, and its columns two to one.
TEST_P(Preprocessed, ATurnedTileAveragesTheAreaOfEachPixel)
{
    pixels = noise_pixels(2 * H, 3 * W, 2);
    MosaicPatch &t = transform.patches[0];
    t.source = {nullptr, pixels.w, pixels.h, {}};
    t.x0 = 0.5f, t.dx = 0, t.x_down = 2, t.y0 = 1, t.dy = 0, t.y_across = 3;
    t.averages = true;
    auto mean = [&](int u, int v, int c) {
        double sum = 0;
        for (int i = 0; i < 6; i++) sum += pixels.at(2 * v + i % 2, 3 * u + i / 2, c);
        return sum / 6;
    };
    EXPECT_TRUE(all_close(preprocess({true, false, false}), planes_of(mean)));
}

TEST_P(Preprocessed, ABlendedPictureIsTheMeanOfItsTiles)
{
    MosaicPatch &mirrored = transform.patches[transform.patch_count++] = transform.patches[0];
    mirrored.x0 = W - 1, mirrored.dx = -1;
    transform.effects.blended = true;
    auto mean = [&](int x, int y, int c) { return (pixels.at(x, y, c) + pixels.at(W - 1 - x, y, c)) / 2.0; };
    for (bool general : {false, true}) EXPECT_TRUE(all_close(preprocess({general, false, false}), planes_of(mean)));
}

TEST_P(Preprocessed, EachOfTwoBlendedLayersHasPatchesOfItsOwn)
{
    MosaicPatch *patches = transform.patches;
    transform.patch_count = 4;
    transform.effects.blended = true;
    std::fill_n(patches + 1, 3, patches[0]);
    patches[0].right = 5, patches[0].exposure = 0.5f;
    patches[2].bottom = 3, patches[2].exposure = 0.25f;
    auto mean = [&](int x, int y, int c) { return pixels.at(x, y, c) * ((x < 5 ? 0.5 : 1) + (y < 3 ? 0.25 : 1)) / 2; };
    EXPECT_TRUE(all_close(preprocess({}), planes_of(mean)));
}

TEST_P(Preprocessed, ATileTurns)
{
    MosaicPatch &patch = transform.patches[0];
    patch.dx = patch.dy = 0, patch.y0 = H - 1, patch.x_down = 1, patch.y_across = -1;
    auto rotated = [&](int x, int y, int c) { return x < H ? pixels.at(y, H - 1 - x, c) : 0; };
    EXPECT_TRUE(all_close(preprocess({true, true, true}), planes_of(rotated)));
}

// OpenCV's GaussianBlur for a kernel of 17, in two dimensions at once.
TEST_P(Preprocessed, BlurIsAGaussianThatMaySpareTheBoxes)
{
    auto mirror = [](int i, int size) { return size - 1 - std::abs(size - 1 - std::abs(i)); };
    transform.effects.blur = 8;
    for (bool spares : {false, true}) {
        transform.effects.spares_boxes = spares;
        std::vector<float> expected = planes_of([&](int x, int y, int c) -> double {
            if (spares && x >= W / 4 && x < 3 * W / 4 && y >= H / 4 && y < 3 * H / 4) return pixels.at(x, y, c);
            double sum = 0, total = 0;
            for (int i = 0; i < 17 * 17; i++) {
                int dx = i % 17 - 8, dy = i / 17 - 8;
                double weight = std::exp(-(dx * dx + dy * dy) / (2 * 2.9 * 2.9));
                sum += weight * pixels.at(mirror(x + dx, W), mirror(y + dy, H), c);
                total += weight;
            }
            return sum / total;
        });
        EXPECT_TRUE(all_close(preprocess({false, true, false}), expected)) << spares;
    }
}

TEST_P(Preprocessed, NoiseIsNormalInEveryChannelAndFollowsItsSeed)
{
    for (int channels : {3, 1}) {
        pixels = Pixels(W, H, channels, 102);
        transform.effects = {false, false, 0, 0.05f, 7};
        std::vector<float> noisy = preprocess({false, false, true});
        double count = (double)noisy.size(), sum = 0, squares = 0, within = 0, across = 0;
        for (size_t i = 0; i < noisy.size(); i++) {
            double z = (noisy[i] - 0.4) / 0.05;
            sum += z, squares += z * z, within += std::abs(z) < 1;
            across += z * (noisy[(i + AREA + (channels == 1)) % noisy.size()] - 0.4) / 0.05;
        }
        double error = 4 / std::sqrt(count);  // four times that of a mean of values whose deviation is 1
        EXPECT_NEAR(sum / count, 0, error);
        EXPECT_NEAR(squares / count, 1, error * std::sqrt(2));
        EXPECT_NEAR(within / count, 0.6827, error * 0.47);
        EXPECT_NEAR(across / count, 0, error);
        EXPECT_EQ(preprocess({false, false, true}), noisy);
        transform.effects.seed++;
        EXPECT_NE(preprocess({false, false, true}), noisy);
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, Preprocessed, testing::Values(CPU, GPU_FP32),
                         [](const auto &test) { return test.param.name; });

}  // namespace
