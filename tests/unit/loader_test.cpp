#include "data/loader.h"

#include <numeric>
#include <set>

#include "data/sample_order.h"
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
std::vector<Recorded> stream(MockGpu &gpu, NoiseDataset *data, LoaderOptions options, int count)
{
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

std::vector<Recorded> stream(NoiseDataset *data, LoaderOptions options, int count, int threads = 2)
{
    MockGpu gpu(threads, MockGpu::PROMPT);
    return stream(gpu, data, options, count);
}

constexpr int ECHO_BATCH = 16;

LoaderOptions echo_options()
{
    LoaderOptions options = usual_options();
    options.augmentation.mosaic_share = 1;
    options.augmentation.echo = 2;
    options.batch_size = options.iteration_size = ECHO_BATCH;
    options.device_budget = 0;
    options.device_limit = 64 * MIB;
    return options;
}

// To the loader each entry is an image of its own, though they share a few files.
struct LongList : NoiseDataset {
    static constexpr int FILES = 61;

    explicit LongList(int count = MAX_UNECHOED_IMAGES + 1) : NoiseDataset(0)
    {
        for (int i = 0; i < FILES; i++) add(4 + i * 7 % 13, 3 + i * 5 % 11);
        for (int i = FILES; i < count; i++) samples.push_back(Sample(samples[i % FILES]));
        dataset.samples = samples.data();
        dataset.count = count;
    }
};

struct Traffic {
    double decodes, bytes;  // per sample; each decoded image is one upload
};

// Beyond the start, when no image is at hand. A loader that closes has uploaded any part of the batches that it fetches
// ahead, so the measured ones are many enough to hide those.
Traffic traffic(LongList *data, const LoaderOptions &options)
{
    constexpr int START = 40 * ECHO_BATCH, MEASURED = 320 * ECHO_BATCH;
    MockGpu start(2, MockGpu::LATE), whole(2, MockGpu::LATE);
    stream(start, data, options, START);
    stream(whole, data, options, START + MEASURED);
    EXPECT_LE(whole.peak[MEMORY_DEVICE], options.device_limit);
    return {(double)(whole.uploads - start.uploads) / MEASURED,
            (double)(whole.uploaded_bytes - start.uploaded_bytes) / MEASURED};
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

TEST(Loader, BlendsItsShareOfTheMosaicsWithAnotherOfTheSameImages)
{
    NoiseDataset data(9);
    LoaderOptions options = usual_options();
    options.augmentation.mosaic_share = 1;
    options.augmentation.mosaic_mixup = 0.25f;
    int pairs = 0, same_cuts = 0;
    for (const Recorded &transform : stream(&data, options, 600)) {
        if (transform.sources.size() == MOSAIC_IMAGES) continue;
        ASSERT_EQ(transform.sources.size(), MOSAIC_PAIR_IMAGES);
        for (int k = 0; k < MOSAIC_IMAGES; k++) EXPECT_TRUE(transform.sources[k] == transform.sources[7 - k]);
        pairs++;
        same_cuts += std::equal(&transform.numbers[0], &transform.numbers[2], &transform.numbers[40]);
    }
    EXPECT_NEAR(pairs, 150, 40);
    EXPECT_LT(same_cuts, 10);
}

TEST(DataEcho, GivesEachImageEachPatchEquallyOftenInDistinctIterationsWithinItsLifetime)
{
    constexpr int BATCH = 12, IMAGES = 100000, ITERATIONS = 300;
    struct Uses {
        int by_patch[MOSAIC_IMAGES], first, last = -1, end;
        std::set<int> lanes, companions;
    };
    for (int echo : {1, 2, 3}) {
        SampleOrder order = {7, IMAGES, echo, BATCH};
        std::map<int, Uses> uses;
        for (int position = 0; position < ITERATIONS * BATCH; position++) {
            OrderedImage images[MOSAIC_IMAGES];
            sample_order_images(&order, position, MOSAIC_IMAGES, nullptr, images);
            for (int patch = 0, iteration = position / BATCH; patch < MOSAIC_IMAGES; patch++) {
                Uses *u = &uses[images[patch].index];
                if (u->last < 0) u->first = iteration, u->end = iteration + images[patch].lifetime;
                ASSERT_GT(iteration, u->last);
                ASSERT_EQ(iteration + images[patch].lifetime, u->end);
                ASSERT_GE(images[patch].lifetime, 0);
                u->last = iteration;
                u->by_patch[patch]++;
                u->lanes.insert(position % BATCH);
                for (OrderedImage other : images) u->companions.insert(other.index);
            }
        }
        double whole = 0, companions = 0, span = 0;
        for (const auto &[index, u] : uses) {
            EXPECT_EQ(u.lanes.size(), 1u);
            if (u.first < sample_order_live_images() * echo || u.end >= ITERATIONS) continue;  // cut off by the run
            for (int count : u.by_patch) ASSERT_EQ(count, echo);
            whole++;
            companions += (double)u.companions.size() - 1;
            span += u.last - u.first;
        }
        EXPECT_GT(whole, 0.6 * ITERATIONS * BATCH / echo);
        EXPECT_NEAR(span / whole / (MOSAIC_IMAGES * echo - 1), 4, 0.1);  // iterations between two uses
        EXPECT_GT(companions / whole, 7.0 * sqrt(echo));
    }
}

TEST(DataEcho, TakesAllImagesInTurn)
{
    constexpr int BATCH = 8, IMAGES = 2003, EPOCHS = 20;
    SampleOrder order = {7, IMAGES, 2, BATCH};
    std::vector<int> uses(IMAGES);
    for (int position = 0; position < EPOCHS * IMAGES; position++) {
        OrderedImage image;
        sample_order_images(&order, position, 1, nullptr, &image);
        uses[image.index]++;
    }
    for (int count : uses) ASSERT_NEAR(count, EPOCHS, order.echo);  // the run's start and end cut some off
}

TEST(DataEcho, GivesTheSameSamplesHoweverTheyAreFetched)
{
    constexpr int COUNT = 50 * ECHO_BATCH;
    LongList data;
    LoaderOptions cached = echo_options();
    cached.device_budget = cached.device_limit;
    cached.augmentation.mosaic_share = 0.8f;
    cached.mixed_until = COUNT - 5 * ECHO_BATCH;
    std::vector<Recorded> expected = stream(&data, cached, COUNT);
    const struct {
        size_t device_budget, host_budget, device_limit;
        int batch_size;
        MockGpu::Transfers transfers;
    } cases[] = {{0, 0, MIB, ECHO_BATCH, MockGpu::PROMPT},
                 {0, 0, MIB, 4, MockGpu::LATE},
                 {0, 0, 40000, 2, MockGpu::PROMPT},
                 {0, 0, 0, ECHO_BATCH, MockGpu::LATE},
                 {400000, 3 * MIB + 100000, MIB, 8, MockGpu::PROMPT}};
    for (const auto &c : cases) {
        LoaderOptions options = cached;
        options.device_budget = c.device_budget;
        options.host_budget = c.host_budget;
        options.device_limit = c.device_limit;
        options.batch_size = c.batch_size;
        MockGpu gpu(3, c.transfers);
        EXPECT_TRUE(stream(gpu, &data, options, COUNT) == expected) << "case " << &c - cases;
    }

    LoaderOptions rank = cached;  // the second of four, resumed
    rank.device_budget = 0;
    rank.batch_size = ECHO_BATCH / 4;
    rank.gap = ECHO_BATCH - rank.batch_size;
    rank.first_sample = 10 * ECHO_BATCH + rank.batch_size;
    std::vector<Recorded> own = stream(&data, rank, 40 * rank.batch_size);
    for (int i = 0; i < (int)own.size(); i++)
        ASSERT_TRUE(own[i] == expected[rank.first_sample + i / rank.batch_size * ECHO_BATCH + i % rank.batch_size]);
}

TEST(DataEcho, DecodesAndUploadsAnImageOnceForEightPatches)
{
    LongList data;
    double image_bytes = 0;
    for (const Sample &sample : data.samples) image_bytes += 3.0 * sample.w * sample.h / data.dataset.count;
    LoaderOptions plain = echo_options(), rank = echo_options(), tight = echo_options();
    plain.augmentation.echo = 0;
    rank.batch_size = ECHO_BATCH / 4;
    rank.gap = ECHO_BATCH / 4;
    rank.iteration_size = 2 * ECHO_BATCH;
    tight.device_limit = 170000;
    EXPECT_NEAR(traffic(&data, plain).decodes, 4, 0.1);
    for (const LoaderOptions &options : {echo_options(), rank}) {
        Traffic echoed = traffic(&data, options);
        EXPECT_NEAR(echoed.decodes, 0.5, 0.03);
        EXPECT_NEAR(echoed.bytes / image_bytes, 0.5, 0.05);
    }
    double decodes = traffic(&data, tight).decodes;  // with room for a part of the live images
    EXPECT_TRUE(decodes > 0.6 && decodes < 3) << decodes;
}

TEST(DataEcho, LeavesSmallSetsAlone)
{
    LongList data(MAX_UNECHOED_IMAGES);
    LoaderOptions plain = echo_options();
    plain.augmentation.echo = 0;
    EXPECT_TRUE(stream(&data, echo_options(), ECHO_BATCH) == stream(&data, plain, ECHO_BATCH));
}
