// What a classifier has of its own: labels from paths, crops, and mixed and smoothed targets.
#include "data/random_crop.h"
#include "dataset_fixture.h"
#include "image/preprocess.h"
#include "single_pass.h"

namespace
{

struct PathLabels : DatasetFixture {
    const char *labels[4] = {"cat", "dog", "catfish", "7"};

    // The class of an image at this path, or -1 after an error.
    int class_of(const std::string &path)
    {
        rules.classes.count = 4;
        rules.names = rules.labels = labels;
        add_image(path);
        return read_list(path) ? dataset.samples[0].gt_boxes[0].class_id : -1;
    }
};

TEST_F(PathLabels, OneLabelAnywhereInThePathOrTheFoldersNameDecides)
{
    const std::pair<const char *, int> cases[] = {
        {"dog.jpg", 1},       {"set/12_cat.jpg", 0}, {"my_dogs/a/1.jpg", 1},       {"a_catfish.jpg", 2},
        {"catfish/1.jpg", 2}, {"cat/17.jpg", 0},     {"cats_and_dogs/7/1.jpg", 3},
    };
    for (auto [path, expected] : cases) {
        EXPECT_EQ(class_of(path), expected) << path << err.message;
        EXPECT_FALSE(contains(messages, "two labels")) << path;
    }
}

TEST_F(PathLabels, ALabelInTheFoldersOfAllImagesYieldsToALaterOne)
{
    EXPECT_EQ(class_of("cats_and_dogs/cat.1.jpg"), 0);
    EXPECT_FALSE(contains(messages, "two labels"));
    for (const char *image : {"set/cats/hotdog.jpg", "set/dogs/1.jpg"}) add_image(image);
    EXPECT_FALSE(read_list("set/cats/hotdog.jpg\nset/dogs/1.jpg\n"));
    EXPECT_TRUE(contains(err.message, "list.lst:1: set/cats/hotdog.jpg has \"cat\" and \"dog\""));
}

TEST_F(PathLabels, NoLabelOrTwoInOneNameIsAnError)
{
    EXPECT_EQ(class_of("birds/1.jpg"), -1);
    EXPECT_TRUE(contains(err.message, "has no line of `labels` in it (1)"));
    EXPECT_EQ(class_of("a/catdog.jpg"), -1);
    EXPECT_TRUE(contains(err.message, "list.lst:1: a/catdog.jpg has \"cat\" and \"dog\""));
}

constexpr int W = 40, H = 30;

struct Crops : testing::Test {
    Augmentation a = {};
    InputTransform transform;
    GroundTruth classes[MOSAIC_IMAGES] = {{{}, 0}, {{}, 1}, {{}, 2}, {{}, 3}}, gt_boxes[MOSAIC_IMAGES];

    // Of images of 300 x 200.
    const MosaicPatch &draw(int seed, int count)
    {
        LabelledSource images[MOSAIC_IMAGES];
        for (int i = 0; i < count; i++) images[i] = {{nullptr, 300, 200, {}}, &classes[i], 1};
        a.saturation = a.exposure = 1;
        EXPECT_EQ(random_crop(&a, random_start(1, RANDOM_AUGMENT, seed), images, count, W, H, &transform, gt_boxes),
                  count);
        return transform.patches[0];
    }
};

TEST_F(Crops, ScaleTheShortSideWithinItsRangeAndReachEveryPartOfTheImageButNoFurther)
{
    a.cropping = {50, 100, 1, 0};
    a.flip = true;
    std::vector<float> sides, xs, ys;
    int mirrored = 0;
    for (int seed = 0; seed < 1000; seed++) {
        const MosaicPatch &t = draw(seed, 1);
        ASSERT_FLOAT_EQ(std::abs(t.dx), t.dy);
        sides.push_back(200 / t.dy);
        xs.insert(xs.end(), {t.x0 + 0.5f - t.dx / 2, t.x0 + 0.5f + (W - 0.5f) * t.dx});
        ys.insert(ys.end(), {t.y0 + 0.5f - t.dy / 2, t.y0 + 0.5f + (H - 0.5f) * t.dy});
        mirrored += t.dx < 0;
    }
    auto expect_range = [](const std::vector<float> &values, float low, float high) {
        auto [minimum, maximum] = std::minmax_element(values.begin(), values.end());
        EXPECT_NEAR(*minimum, low + 1, 1.001);
        EXPECT_NEAR(*maximum, high - 1, 1.001);
    };
    expect_range(sides, 50, 100);
    expect_range(xs, 0, 300);
    expect_range(ys, 0, 200);
    EXPECT_NEAR(mirrored, 500, 64);  // four standard deviations
}

TEST_F(Crops, TurnRigidlyAboutTheCentre)
{
    a.cropping = {20, 20, 1, 30};  // smaller than the canvas, so it stays in the middle
    a.flip = a.flip_vertical = true;
    float widest = 0;
    int upended = 0;
    for (int seed = 0; seed < 200; seed++) {
        const MosaicPatch &t = draw(seed, 1);
        EXPECT_NEAR(std::hypot(t.dx, t.y_across), 10, 1e-4);
        EXPECT_NEAR(std::hypot(t.x_down, t.dy), 10, 1e-4);
        EXPECT_NEAR(t.dx * t.x_down + t.y_across * t.dy, 0, 1e-4);
        EXPECT_NEAR(t.x0 + (W - 1) / 2.f * t.dx + (H - 1) / 2.f * t.x_down, 149.5, 1e-3);
        EXPECT_NEAR(t.y0 + (W - 1) / 2.f * t.y_across + (H - 1) / 2.f * t.dy, 99.5, 1e-3);
        widest = std::max(widest, std::abs(std::atan(t.x_down / t.dy)) * 180 / PI);
        upended += t.dy < 0;
    }
    EXPECT_NEAR(widest, 29, 1);
    EXPECT_NEAR(upended, 100, 29);
}

TEST_F(Crops, EachImagesShareIsWhatItHasOfThePixels)
{
    a.cropping = {50, 100, 1.3f, 7};
    a.mixup = a.cutmix = true;
    int blended = 0;
    for (int seed = 0; seed < 90; seed++) {
        int count = 1 << seed % 3, pixels[MOSAIC_IMAGES + 1] = {};
        draw(seed, count);
        blended += transform.effects.blended;
        for (int i = 0; i < W * H; i++)
            pixels[std::find_if(transform.patches, transform.patches + count,
                                [=](const MosaicPatch &t) { return patch_covers(t, i % W, i / W); }) -
                   transform.patches]++;
        for (int i = 0; i < count; i++) {
            EXPECT_EQ(gt_boxes[i].class_id, i);
            EXPECT_NEAR(gt_boxes[i].box.w * gt_boxes[i].box.h,
                        transform.effects.blended ? 0.5 : pixels[i] / (1.0 * W * H), 1e-6);
        }
    }
    EXPECT_NEAR(blended, 15, 11);
}

TEST(Center, IsCutFromTheImageWithItsShortSideAtTheNetworks)
{
    MosaicPatch t = transform_center_crop({nullptr, 201, 101, {}}, 51, 51).patches[0];  // scaled to 101 x 51
    EXPECT_EQ(std::vector({t.x0, t.dx, t.y0, t.dy}), std::vector<float>({50, 2, 0, 2}));
}

struct Targets : testing::TestWithParam<Target> {
};

TEST_P(Targets, AreMixedByShareAndSmoothed)
{
    NEED_TARGET(GetParam());
    TempFolder folder;
    TestNetwork net(
        folder.write("net.cfg", "[net]\nwidth=1\nheight=1\nchannels=4\nlabel_smooth_eps=0.3\n[maxpool]\n[softmax]\n"));
    SinglePass pass(net, GetParam(), true);
    Tensor gradient = pass.keep(*(const Tensor *)pass.builder.nodes[1].saved);
    pass.load();
    const float rows[60] = {0.5f, 0.5f, 0.25f, 1, 2, 0.5f, 0.5f, 0.5f, 1, 0, 0.5f, 0.5f, 0.25f, 1, 0};
    pass.run({std::log(1.f), std::log(2.f), std::log(3.f), std::log(4.f)}, rows);
    const float scores[] = {0.1f, 0.2f, 0.3f, 0.4f}, targets[] = {0.55f, 0.1f, 0.25f, 0.1f};
    std::vector<float> expected;
    float entropy = 0;
    for (int i = 0; i < 4; i++) expected.push_back(targets[i] - scores[i]), entropy -= targets[i] * std::log(scores[i]);
    EXPECT_TRUE(all_close(pass.read(gradient), expected));
    LossSums sum = {};
    for (const LossSums &t :
         pass.fetch<LossSums>((const GradScaler *)pass.executor.blocks[BLOCK_REPORT] + 1, LOSS_PARTS))
        loss_sums_add(&sum, t);
    EXPECT_TRUE(all_close({sum.terms[0], sum.assigned}, {entropy, 1}));
}

INSTANTIATE_TEST_SUITE_P(Classifier, Targets, testing::Values(CPU, GPU_FP32),
                         [](const auto &test) { return test.param.name; });

}  // namespace
