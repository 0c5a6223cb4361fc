// The kernel that renders the network's input from 8-bit images.
#include "image/preprocess.h"

#include "npy.h"
#include "pixels.h"
#include "single_pass.h"

struct Preprocess : testing::TestWithParam<Target> {
    void SetUp() override
    {
        NEED_TARGET(GetParam());
    }

    // Renders a w x h canvas and returns its planes. All patches show `pixels`.
    static std::vector<float> preprocess(InputTransform transform, const std::vector<uint8_t> &pixels, int w, int h,
                                         int channels = 3)
    {
        if (sizeof(float) * w * h * channels < sizeof transform)
            throw std::runtime_error("the transform takes the place of the planes, and needs a larger canvas");
        TempFolder folder;
        TestNetwork net(folder.write("net.cfg", "[net]\nwidth=" + std::to_string(w) + "\nheight=" + std::to_string(h) +
                                                    "\nchannels=" + std::to_string(channels) + "\n[maxpool]\n"));
        SinglePass pass(net, GetParam(), false);
        for (Step *step = pass.plan.steps; step < pass.plan.steps + pass.plan.step_count; step++)
            if (step->kernel == &FROM_NCHW) step->kernel = &PREPROCESS;
        Tensor canvas = pass.keep_output(0);
        pass.load(pixels.size());
        require(executor_write(&pass.executor, BLOCK_MOMENTUM, pixels.data(), pixels.size(), &pass.err), pass.err);
        for (MosaicPatch &patch : transform.patches)
            patch.source.pixels = (const uint8_t *)pass.executor.blocks[BLOCK_MOMENTUM];
        std::vector<float> recipe(sizeof transform / sizeof(float));
        memcpy(recipe.data(), &transform, sizeof transform);
        pass.run(recipe);
        return pass.read(canvas);
    }
};

// The golden input is not 8-bit, but resizing is linear: its high and its low byte are resized apart.
TEST_P(Preprocess, FitsAsDarknetDoes)
{
    Npy input = npy_read("tests/golden/image_resize/input.npy");
    int h = input.shape[1], w = input.shape[2];
    std::vector<uint8_t> high(input.data.size()), low(input.data.size()), none(input.data.size());
    for (size_t i = 0; i < high.size(); i++) {
        float value = input.data[i % 3 * h * w + i / 3] * 255;
        high[i] = (uint8_t)value;
        low[i] = (uint8_t)std::lround((value - (float)high[i]) * 255);
    }
    for (std::string name : {"stretch_w36_h40", "stretch_w16_h12", "letterbox_w24_h24", "letterbox_w32_h10"}) {
        Npy expected = npy_read("tests/golden/image_resize/" + name + ".npy");
        InputTransform transform =
            transform_fit({nullptr, w, h, {}}, expected.shape[2], expected.shape[1], name[0] == 'l');
        auto resized = [&](const std::vector<uint8_t> &pixels) {
            return preprocess(transform, pixels, expected.shape[2], expected.shape[1]);
        };
        std::vector<float> result = resized(high), fine = resized(low), margin = resized(none);
        for (size_t i = 0; i < result.size(); i++) result[i] += (fine[i] - margin[i]) / 255;
        EXPECT_TRUE(all_close(result, expected.data)) << name;
    }
}

// How much of pixel `from` goes into pixel `to` of a row that is scaled from `before` to `after` pixels.
static double share_of_pixel(int from, int to, int before, int after, Interpolation interpolation)
{
    double step = (double)before / after;
    if (interpolation == INTERPOLATION_AREA && step > 1)
        return std::max(0.0, std::min(from + 1.0, (to + 1) * step) - std::max(from + 0.0, to * step)) / step;
    return std::max(0.0, 1 - std::abs(std::clamp((to + 0.5) * step - 0.5, 0.0, before - 1.0) - from));
}

// The planes of a w x h canvas in which the image takes up `place`.
static std::vector<float> scaled(Pixels image, int w, int h, PixelRange place, Interpolation interpolation)
{
    std::vector<float> planes((size_t)w * h * image.c, 114.f / 255);
    for (size_t i = 0; i < planes.size(); i++) {
        int u = (int)i % w - place.left, v = (int)i / w % h - place.top, c = (int)i / w / h;
        int place_w = place.right - place.left, place_h = place.bottom - place.top;
        if (u < 0 || u >= place_w || v < 0 || v >= place_h) continue;
        double sum = 0;
        for (int y = 0; y < image.h; y++) {
            double of_row = share_of_pixel(y, v, image.h, place_h, interpolation);
            for (int x = 0; of_row > 0 && x < image.w; x++)
                sum += of_row * share_of_pixel(x, u, image.w, place_w, interpolation) * image.at(x, y, c);
        }
        planes[i] = (float)(sum / 255);
    }
    return planes;
}

TEST_P(Preprocess, ScalesWithAlignedEdgesAndAveragesAreas)
{
    constexpr int W = 24, H = 16;
    const struct {
        int w, h;
        PixelRange letterboxed;
    } cases[] = {{131, 77, {0, 1, 24, 15}}, {7, 9, {6, 0, 18, 16}}, {61, 12, {0, 5, 24, 10}}, {1, 50, {11, 0, 12, 16}}};
    for (const auto &[w, h, letterboxed] : cases)
        for (Interpolation interpolation : {INTERPOLATION_LINEAR, INTERPOLATION_AREA})
            for (bool letter_box : {false, true}) {
                Pixels image = noise_pixels(w, h, 1);
                if (h == 9) image.c = 1;
                InputTransform transform = transform_fit({nullptr, w, h, {}}, W, H, letter_box, interpolation);
                PixelRange place = letter_box ? letterboxed : PixelRange{0, 0, W, H};
                EXPECT_TRUE(all_close(preprocess(transform, image.bytes, W, H, image.c),
                                      scaled(image, W, H, place, interpolation)))
                    << w << " " << interpolation << " " << letter_box;
            }
}

TEST(Letterbox, IsUndoneByTheMarginThatItHas)
{
    Box whole = letterbox_undo({0.5f, 7.5f / 16, 1, 5.f / 16}, 61, 12, 24, 16, INTERPOLATION_AREA);  // rows 5 to 10
    EXPECT_TRUE(all_close({whole.x, whole.y, whole.w, whole.h}, {0.5f, 0.5f, 1, 1}));
}

// The textbook's way there and back, by sectors.
static std::array<float, 3> adjusted_through_hsv(std::array<float, 3> c, const MosaicPatch &patch)
{
    float high = std::max({c[0], c[1], c[2]}), range = high - std::min({c[0], c[1], c[2]});
    float hue = range == 0     ? 0
                : high == c[0] ? (c[1] - c[2]) / range
                : high == c[1] ? 2 + (c[2] - c[0]) / range
                               : 4 + (c[0] - c[1]) / range;
    hue = std::fmod(hue + 6 * patch.hue + 12, 6.f);
    float s = high == 0 ? 0 : std::min(range / high * patch.saturation, 1.f), v = std::min(high * patch.exposure, 1.f),
          f = hue - std::floor(hue);
    float p = v * (1 - s), q = v * (1 - s * f), t = v * (1 - s * (1 - f));
    const std::array<float, 3> sectors[] = {{v, t, p}, {q, v, p}, {p, v, t}, {p, q, v}, {t, p, v}, {v, p, q}};
    return sectors[(int)hue];
}

TEST_P(Preprocess, ShiftsHueAndScalesSaturationAndValue)
{
    constexpr int W = 40, H = 37, AREA = W * H;
    std::vector<float> noise = random_values((size_t)AREA * 3, 6, 0, 256);
    std::vector<uint8_t> pixels(noise.begin(), noise.end());
    std::fill_n(pixels.begin(), 3, 0);
    std::fill_n(pixels.begin() + 3, 3, 200);
    for (float hue : {-0.3f, 0.1f}) {
        InputTransform transform = transform_fit({nullptr, W, H, {}}, W, H, false);
        MosaicPatch &patch = transform.patches[0];
        patch.hue = hue, patch.saturation = hue < 0 ? 0.7f : 1.5f, patch.exposure = hue < 0 ? 1.4f : 0.8f;
        std::vector<float> expected(pixels.size());
        for (size_t i = 0; i < expected.size(); i++) {
            const uint8_t *p = &pixels[i % AREA * 3];
            expected[i] =
                adjusted_through_hsv({(float)p[0] / 255, (float)p[1] / 255, (float)p[2] / 255}, patch)[i / AREA];
        }
        EXPECT_TRUE(all_close(preprocess(transform, pixels, W, H), expected));
    }
}

TEST_P(Preprocess, MirrorsTilesAndFillsWithTheMeanOrTheEdgeAndLeavesTheRestGrey)
{
    Source source = {nullptr, 3, 1, {0.25f}};
    InputTransform transform = {2,
                                {{source, 0, 0, 4, 1, -1, 1, 0, 0, 0, 1, 1, 0, 0, false, false},
                                 {source, 4, 0, 7, 1, 2, -1, 0, 0, 0, 1, 2, 0, 0, false, false}},
                                {}};
    std::vector<float> row = preprocess(transform, {51, 102, 204}, 16, 16, 1);
    row.resize(8);
    EXPECT_TRUE(all_close(row, {0.25f, 0.2f, 0.4f, 0.8f, 1, 0.8f, 0.4f, 0.5f}));

    transform.patches[0].extends = true;
    EXPECT_NEAR(preprocess(transform, {51, 102, 204}, 16, 16, 1)[0], 0.2f, 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Targets, Preprocess, testing::Values(CPU, GPU_FP32),
                         [](const auto &test) { return test.param.name; });
