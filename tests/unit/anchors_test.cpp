#include "data/anchors.h"

#include <gtest/gtest.h>

#include <vector>

#include "base/random.h"

namespace
{

// All boxes are in one 200 x 100 image.
AnchorFit fit_of(const std::vector<GroundTruth> &gt_boxes, AnchorOptions options, int threads = 1)
{
    Sample sample = {"a.jpg", 1, 200, 100, gt_boxes.data(), (int)gt_boxes.size(), 0};
    Dataset dataset = {"train.txt", &sample, 1, 1};
    Error err = {};
    AnchorFit fit = {};
    Pool *pool = pool_open(threads, &err);
    EXPECT_TRUE(anchors_fit(&dataset, &options, pool, &fit, &err)) << err.message;
    pool_close(pool);
    return fit;
}

void add_cluster(std::vector<GroundTruth> *gt_boxes, int count, float w, float h)
{
    Random random = {gt_boxes->size()};
    for (int i = 0; i < count; i++)
        gt_boxes->push_back(
            {{0.5f, 0.5f, w * random_float(&random, 0.9f, 1.1f), h * random_float(&random, 0.9f, 1.1f)}, 0});
}

// There are more boxes than the first attempts look at, and the rare size comes last.
TEST(Anchors, FindClustersWhateverTheSeed)
{
    std::vector<GroundTruth> gt_boxes;
    add_cluster(&gt_boxes, 5000, 0.6f, 0.1f);
    add_cluster(&gt_boxes, 4000, 0.05f, 0.05f);
    add_cluster(&gt_boxes, 500, 0.3f, 0.8f);
    const Anchor expected[] = {{20, 10}, {240, 20}, {120, 160}};
    for (uint64_t seed = 0; seed < 3; seed++) {
        AnchorFit fit = fit_of(gt_boxes, {3, 400, 200, false, seed});
        for (int a = 0; a < 3; a++) {
            EXPECT_NEAR(fit.anchors[a].w / expected[a].w, 1, 0.01);
            EXPECT_NEAR(fit.anchors[a].h / expected[a].h, 1, 0.01);
        }
        EXPECT_NEAR(fit.mean_iou, 0.908, 0.005);
        EXPECT_EQ(fit.boxes, 9500);
    }
}

TEST(Anchors, DoNotDependOnThreads)
{
    std::vector<GroundTruth> gt_boxes;
    add_cluster(&gt_boxes, 300, 0.4f, 0.4f);
    AnchorFit one = fit_of(gt_boxes, {9, 416, 416, false, 7}, 1), many = fit_of(gt_boxes, {9, 416, 416, false, 7}, 5);
    for (int a = 0; a < 9; a++) {
        EXPECT_EQ(one.anchors[a].w, many.anchors[a].w);
        EXPECT_EQ(one.anchors[a].h, many.anchors[a].h);
    }
}

TEST(Anchors, RepeatWhereThereAreTooFewSizes)
{
    AnchorFit fit = fit_of({{{0.5f, 0.5f, 0.5f, 0.5f}, 0}}, {2, 400, 400, true, 0});
    for (int a = 0; a < 2; a++) {
        EXPECT_EQ(fit.anchors[a].w, 200);
        EXPECT_EQ(fit.anchors[a].h, 100) << "a letterbox keeps the image's proportions";
    }
    EXPECT_EQ(fit.mean_iou, 1);
}

}  // namespace
