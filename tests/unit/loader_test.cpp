#include "data/loader.h"

#include <numeric>
#include <set>

#include "mock_gpu.h"
#include "pixels.h"

namespace
{

LoaderOptions usual_options()
{
    LoaderOptions options = {};
    Augmentation &a = options.augmentation;
    a.jitter = 0.3f;
    a.hue = 0.1f;
    a.resize = a.saturation = a.exposure = 1.5f;
    a.flip = a.mosaic = true;
    a.max_gt_boxes = 4;
    options.seed = 5;
    options.batch_size = 6;
    options.format = {3};
    options.largest_side = 16;
    options.device_budget = MIB;
    return options;
}

// All that a sample consists of, without the addresses.
struct Recorded {
    std::vector<float> numbers;
    std::vector<Pixels> sources;
    std::vector<int> classes;

    bool operator==(const Recorded &other) const
    {
        return numbers == other.numbers && sources == other.sources && classes == other.classes;
    }
};

void record(Device *device, const InputTransform &transform, const GroundTruth *gt_boxes, int gt_count, Recorded *into)
{
    Error err = {};
    into->sources.resize(transform.patch_count);
    for (int i = 0; i < transform.patch_count; i++) {
        const MosaicPatch &t = transform.patches[i];
        into->numbers.insert(into->numbers.end(), {(float)t.right, (float)t.bottom, t.x0, t.dx, t.y0, t.dy, t.hue,
                                                   t.saturation, t.exposure, t.source.mean[0]});
        Pixels &pixels = into->sources[i] = Pixels(t.source.w, t.source.h, 3);
        EXPECT_TRUE(
            device->copy(device, QUEUE_COMPUTE, pixels.bytes.data(), t.source.pixels, pixels.bytes.size(), &err));
    }
    for (const GroundTruth *t = gt_boxes; t < gt_boxes + gt_count; t++) {
        into->numbers.insert(into->numbers.end(), {t->box.x, t->box.y, t->box.w, t->box.h});
        into->classes.push_back(t->class_id);
    }
}

// `count` is a multiple of options.batch_size.
std::vector<Recorded> stream(NoiseDataset *data, LoaderOptions options, int count, int threads = 2)
{
    MockGpu gpu(threads, MockGpu::PROMPT);
    Error err = {};
    Loader *loader = nullptr;
    std::string log = capture_stderr([&] { loader = loader_open(&gpu, &data->dataset, &options, &err); });
    if (!loader) throw std::runtime_error(err.message);
    EXPECT_TRUE(contains(log, std::to_string(data->dataset.count) + " image"));
    std::vector<Recorded> recorded(count);
    std::vector<InputTransform> transforms(options.batch_size);
    std::vector<int> first(options.batch_size + 1);
    std::vector<GroundTruth> gt_boxes((size_t)options.batch_size * options.augmentation.max_gt_boxes);
    for (int done = 0; done < count; done += options.batch_size) {
        EXPECT_TRUE(loader_next(loader, 16, 12, transforms.data(), first.data(), gt_boxes.data(), &err)) << err.message;
        for (int i = 0; i < options.batch_size; i++)
            record(&gpu, transforms[i], gt_boxes.data() + first[i], first[i + 1] - first[i], &recorded[done + i]);
        EXPECT_TRUE(loader_release(loader, &err)) << err.message;
    }
    loader_close(loader);
    return recorded;
}

}  // namespace

TEST(Loader, PicturesDependOnlyOnTheSeedAndTheirNumber)
{
    NoiseDataset data(11);
    std::vector<Recorded> expected = stream(&data, usual_options(), 60);
    for (int batch_size : {1, 4, 30}) {
        LoaderOptions options = usual_options();
        options.batch_size = batch_size;
        EXPECT_TRUE(stream(&data, options, 60) == expected) << batch_size << " at once";
    }
    for (int threads : {1, 5}) {
        for (size_t host_budget : {(size_t)0, 64 * MIB}) {
            LoaderOptions options = usual_options();
            options.device_budget = 0;
            options.host_budget = host_budget;
            EXPECT_TRUE(stream(&data, options, 60, threads) == expected) << threads << " threads, room " << host_budget;
        }
    }
    LoaderOptions resumed = usual_options(), reseeded = usual_options();
    resumed.first_sample = 17;
    EXPECT_TRUE(stream(&data, resumed, 36) == std::vector(expected.begin() + 17, expected.begin() + 53));
    reseeded.seed++;
    std::vector<Recorded> others = stream(&data, reseeded, 60);
    for (int i = 0; i < 60; i++) EXPECT_NE(others[i].numbers, expected[i].numbers);
}

TEST(Loader, TakesEverySampleOncePerEpochInANewOrder)
{
    constexpr int EPOCHS = 6;
    LoaderOptions options = usual_options();
    options.augmentation.mosaic = false;
    options.augmentation.resize = 1;
    for (int count : {1, 2, 17, 64, 65, 300}) {
        NoiseDataset data(count);
        std::vector<Recorded> samples = stream(&data, options, EPOCHS * count);
        std::vector<int> all(count);
        std::iota(all.begin(), all.end(), 0);
        std::set<std::vector<int>> orders = {all};
        for (int epoch = 0; epoch < EPOCHS; epoch++) {
            std::vector<int> order(count);
            for (int i = 0; i < count; i++) order[i] = samples[epoch * count + i].classes.at(0);
            EXPECT_TRUE(std::is_permutation(order.begin(), order.end(), all.begin()));
            orders.insert(order);
        }
        EXPECT_TRUE(count < 17 || orders.size() == EPOCHS + 1);
    }
}

TEST(Loader, MakesHalfThePicturesMosaicsOfEvenlyDrawnImagesWithTheirOwnBoxes)
{
    constexpr int SAMPLES = 5, BATCH_SIZE = 1200;
    NoiseDataset data(SAMPLES);
    std::vector<Pixels> reduced;
    for (const std::string &path : data.paths) reduced.push_back(load_pixels(path, 3, 32));
    LoaderOptions options = usual_options();
    options.augmentation.jitter = 0;
    options.augmentation.resize = 1;
    int mosaics = 0, drawn[SAMPLES] = {};
    for (const Recorded &transform : stream(&data, options, BATCH_SIZE)) {
        ASSERT_EQ(transform.classes.size(), transform.sources.size());
        mosaics += transform.sources.size() == 4;
        for (size_t i = 0; i < transform.sources.size(); i++) {
            ASSERT_TRUE(transform.sources[i] == reduced[transform.classes[i]]);
            drawn[transform.classes[i]] += i > 0;
        }
    }
    EXPECT_NEAR(mosaics, BATCH_SIZE / 2.0, 70);  // four standard deviations, as below
    for (int count : drawn) EXPECT_NEAR(count, 3.0 * mosaics / SAMPLES, 70);
}

TEST(Loader, GivesMosaicsTheirShareAndEndsThemAtTheirLastPicture)
{
    NoiseDataset data(5);
    LoaderOptions options = usual_options();
    options.augmentation.mosaic_share = 0.8f;
    options.augmentation.mixup = true;
    int counts[MOSAIC_IMAGES + 1] = {};
    for (const Recorded &transform : stream(&data, options, 600)) counts[transform.sources.size()]++;
    EXPECT_NEAR(counts[MOSAIC_IMAGES], 480, 40);
    EXPECT_NEAR(counts[MIXUP_IMAGES], 60, 30);

    options.augmentation.mosaic_share = 1;
    options.mixed_until = 9;
    std::string images;
    for (const Recorded &transform : stream(&data, options, 12)) images += std::to_string(transform.sources.size());
    EXPECT_EQ(images, "444444444111");
}
