// Which plan a detector runs for a batch.
#include "infer/detector.h"

#include "image/preprocess.h"
#include "pixels.h"
#include "single_pass.h"

namespace
{

// Notes the images of each plan that the device runs.
struct ShortBatch : testing::TestWithParam<Target> {
    static inline decltype(Device::run) real_run;
    static inline std::vector<int> sizes;
    TestNetwork net{"tests/golden/cli/net.cfg", "tests/golden/cli/net.weights"};
    Device *device = nullptr;
    Detector *detector = nullptr;
    Error err = {};

    void SetUp() override
    {
        NEED_TARGET(GetParam());
        DetectorOptions options = {GetParam().precision, 8, false, nullptr};
        options.short_batches = true;
        detector = detector_open(&net, target_device(GetParam()), &options, &err);
        ASSERT_TRUE(detector) << err.message;
        device = target_device(GetParam());
        sizes.clear();
        real_run = device->run;
        device->run = [](Device *d, const Plan *plan, Error *e) {
            for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++)
                if (step->kernel == &PREPROCESS) sizes.push_back(step->operands.out[0].n);
            return real_run(d, plan, e);
        };
    }

    void TearDown() override
    {
        if (device) device->run = real_run;
        detector_close(detector);
    }
};

TEST_P(ShortBatch, RunsOnlyItsImagesOrOnAGpuTheNextPowerOfTwo)
{
    Pixels pixels = noise_pixels(40, 30, 1);
    std::vector<Image> images(8, pixels.image());
    for (int count : {3, 8, 1, 5})
        ASSERT_TRUE(detector_detect_batch(detector, images.data(), count, {0.25f, 0.45f}, &err)) << err.message;
    EXPECT_EQ(sizes, GetParam().gpu ? (std::vector{4, 8, 1, 8}) : (std::vector{3, 8, 1, 5}));
}

TEST_P(ShortBatch, EndsAScan)
{
    NoiseDataset data(10);
    ImageCacheOptions options = {};
    options.format = {3};
    options.request_size = 8;
    options.single_use = true;
    ImageCache *image_cache = image_cache_open(device, &data.dataset, &options, &err);
    ASSERT_TRUE(image_cache) << err.message;
    DetectionSink ignore = [](void *, int, const Detections *, Error *) { return true; };
    EXPECT_TRUE(detector_scan(detector, image_cache, 10, {0.25f, 0.45f}, ignore, nullptr, &err)) << err.message;
    image_cache_close(image_cache);
    EXPECT_EQ(sizes, (std::vector{8, 2}));
}

TEST(ListBatch, OnAGpuAListTakesTheFewestBatchesAndAtMostASixtyFourthOfPadding)
{
    Device gpu = {};
    gpu.hardware.backend = BACKEND_GPU;
    EXPECT_EQ(detector_list_batch(&gpu, 0), 1);
    EXPECT_EQ(detector_list_batch(&gpu, 65), 33);
    for (int count = 1; count <= 5000; count++) {
        int batch = detector_list_batch(&gpu, count), batches = (count + batch - 1) / batch;
        ASSERT_EQ(batches, (count + 63) / 64) << count;
        ASSERT_LE(batches * batch - count, count / 64) << count;
    }
}

INSTANTIATE_TEST_SUITE_P(Targets, ShortBatch, testing::Values(CPU, GPU_FP32, GPU_FP16),
                         [](const auto &test) { return test.param.name; });

}  // namespace
