#include "metrics/map.h"

#include <algorithm>
#include <set>

#include "base/random.h"
#include "detections_fixture.h"
#include "files.h"
#include "metrics/coco_eval.h"
#include "metrics/error_analysis.h"

namespace
{

constexpr Box LEFT = {0.2f, 0.5f, 0.2f, 0.2f}, MIDDLE = {0.5f, 0.5f, 0.2f, 0.2f}, RIGHT = {0.8f, 0.5f, 0.2f, 0.2f};

struct Photo {
    std::vector<FoundBox> found;
    std::vector<GroundTruth> gt_boxes;
    std::vector<GroundTruth> difficult = {};
};

Sample sample_of(const std::vector<GroundTruth> &gt_boxes)
{
    Sample sample = {};
    sample.gt_boxes = gt_boxes.data();
    sample.gt_count = (int)gt_boxes.size();
    return sample;
}

struct Map : testing::Test {
    Arena arena = {};
    MapOptions options = {0.5f, 0.25f, 0, nullptr};

    ~Map() override
    {
        arena_free(&arena);
    }

    MapResult measure(int classes, const std::vector<Photo> &photos)
    {
        Error err = {};
        MapAccumulator accumulator;
        MapResult result = {};
        EXPECT_TRUE(map_begin(&accumulator, classes, &options, &arena, &err));
        for (const Photo &photo : photos) {
            Found found(photo.found);
            Sample sample = sample_of(photo.gt_boxes), difficult = sample_of(photo.difficult);
            EXPECT_TRUE(map_add(&accumulator, &found.view, &sample, &difficult, &err));
        }
        EXPECT_TRUE(map_finish(&accumulator, &result, &err));
        map_free(&accumulator);
        return result;
    }
};

// The definition for one class: go down all the scores, then take the best precision at or beyond each recall.
double plain_ap(const std::vector<Photo> &photos, int points)
{
    std::vector<std::pair<float, const GroundTruth *>> ranked;
    int gt_boxes = 0;
    for (const Photo &photo : photos) {
        gt_boxes += (int)photo.gt_boxes.size();
        for (const FoundBox &found : photo.found) {
            const GroundTruth *best = nullptr;
            for (const GroundTruth &gt : photo.gt_boxes)
                if (box_iou(found.box, gt.box) > (best ? box_iou(found.box, best->box) : 0.5f)) best = &gt;
            ranked.push_back({found.scores[0], best});
        }
    }
    std::sort(ranked.begin(), ranked.end(), [](auto a, auto b) { return a.first > b.first; });
    std::set<const GroundTruth *> claimed;
    std::vector<std::pair<double, double>> curve;
    for (auto [score, gt] : ranked) {
        if (gt) claimed.insert(gt);
        curve.push_back({(double)claimed.size() / gt_boxes, (double)claimed.size() / (curve.size() + 1)});
    }
    double sum = 0;
    for (int k = 0; k < (points ? points : gt_boxes); k++) {
        double wanted = points ? (double)k / (points - 1) : (double)(k + 1) / gt_boxes, best = 0;
        for (auto [recall, precision] : curve)
            if (recall >= wanted) best = std::max(best, precision);
        sum += best;
    }
    return sum / (points ? points : gt_boxes);
}

}  // namespace

TEST_F(Map, AreaAndPointsOfAKnownCurve)
{
    // Hit, miss, hit, with a third ground truth never found: precision 1 up to recall 1/3, then 2/3 up to 2/3.
    std::vector<Photo> photos = {{{{LEFT, {0.9f}}, {RIGHT, {0.8f}}}, {{LEFT, 0}, {MIDDLE, 0}}},
                                 {{{RIGHT, {0.7f}}}, {{RIGHT, 0}}}};
    EXPECT_DOUBLE_EQ(measure(1, photos).map, (1 + 2.0 / 3) / 3);
    options.points = 11;
    EXPECT_DOUBLE_EQ(measure(1, photos).map, (4 + 3 * 2.0 / 3) / 11);
}

TEST_F(Map, AClassWithoutTruthsIsLeftOutOfTheMean)
{
    MapResult result = measure(2, {{{{LEFT, {0.9f, 0.8f}}}, {{LEFT, 0}}}});
    EXPECT_EQ(result.map, 1);
    EXPECT_EQ(result.labelled_classes, 1);
    EXPECT_EQ(result.per_class[1].false_positives, 1);
}

TEST_F(Map, ATruthGoesToTheHighestScoreAndTheLoserHasNoSecondChoice)
{
    Box beside = {0.52f, 0.5f, 0.2f, 0.2f};
    MapResult result =
        measure(1, {{{{MIDDLE, {0.1f}}, {MIDDLE, {0.9f}}, {MIDDLE, {0.5f}}}, {{MIDDLE, 0}, {beside, 0}}}});
    EXPECT_EQ(result.map, 0.5);
    EXPECT_EQ(result.detections, 3);
    EXPECT_EQ(result.per_class[0].true_positives, 1);
    EXPECT_EQ(result.per_class[0].false_positives, 1);
}

TEST_F(Map, DifficultBoxesOfTheSameClassCountNeitherWay)
{
    MapResult result = measure(
        2,
        {{{{LEFT, {0.9f}}, {RIGHT, {0.8f}}, {MIDDLE, {0.7f}}}, {{MIDDLE, 0}}, {{LEFT, 0}, {RIGHT, 1}, {MIDDLE, 0}}}});
    EXPECT_EQ(result.detections, 2);
    EXPECT_EQ(result.per_class[0].gt_boxes, 1);
    EXPECT_EQ(result.per_class[0].ap, 0.5);
}

TEST_F(Map, EqualScoresGiveOneResultInAnyOrder)
{
    Photo hit = {{{LEFT, {1}}}, {{LEFT, 0}}}, miss = {{{LEFT, {1}}}, {}};
    EXPECT_EQ(measure(1, {hit, miss}).map, 0.5);
    EXPECT_EQ(measure(1, {miss, hit}).map, 0.5);
}

// As in pycocotools. The strays fill several blocks.
TEST_F(Map, CocoRanksEqualScoresInTheOrderOfTheImages)
{
    constexpr int STRAYS = 600;
    Photo hit = {{{LEFT, {0.5f}}}, {{LEFT, 0}}}, stray = {{{LEFT, {0.5f}}}, {}};
    for (int place : {0, 1, 254, 255, STRAYS}) {
        std::vector<Photo> photos(STRAYS + 1, stray);
        photos[place] = hit;
        Error err = {};
        CocoAccumulator accumulator;
        CocoResult result;
        ASSERT_TRUE(coco_begin(&accumulator, 1, &err));
        for (const Photo &photo : photos) {
            Found found(photo.found);
            Sample sample = sample_of(photo.gt_boxes);
            sample.w = sample.h = 100;
            ASSERT_TRUE(coco_add(&accumulator, &found.view, &sample, nullptr, &err));
        }
        ASSERT_TRUE(coco_finish(&accumulator, &result, &err));
        coco_free(&accumulator);
        EXPECT_NEAR(result.figures[0], 1.0 / (place + 1), 1e-12) << place;
    }
}

TEST_F(Map, EqualsTheDefinitionOnRandomSets)
{
    Random random = {11};
    auto somewhere = [&] {
        return Box{random_float(&random, 0.3f, 0.7f), random_float(&random, 0.4f, 0.6f), 0.3f, 0.3f};
    };
    for (int round = 0; round < 10; round++) {
        std::vector<Photo> photos(20);
        for (Photo &photo : photos) {
            for (int n = random_int(&random, 0, 5); n > 0; n--) photo.gt_boxes.push_back({somewhere(), 0});
            for (int n = random_int(&random, 0, 12); n > 0; n--)
                photo.found.push_back({somewhere(), {random_float(&random, 0.01f, 1)}});
        }
        for (int points : {0, 2, 11, 101}) {
            options.points = points;
            EXPECT_NEAR(measure(1, photos).map, plain_ap(photos, points), 1e-12) << round << " " << points;
        }
    }
}

TEST_F(Map, AScoreLiesInTheBandOfTheHighestThresholdThatItPasses)
{
    for (int band = 1; band < SCORE_BANDS; band++) {
        float threshold = (float)(band / 100.0);
        MapResult result = measure(1, {{{{LEFT, {threshold}}, {RIGHT, {nextafterf(threshold, 1)}}}, {{RIGHT, 0}}}});
        EXPECT_EQ(result.bands[band - 1].misses, 1) << band;
        EXPECT_EQ(result.bands[band].hits, 1) << band;
    }
    EXPECT_EQ(measure(1, {{{{LEFT, {7}}}, {{RIGHT, 0}}}}).bands[SCORE_BANDS - 1].misses, 1);
}

TEST_F(Map, TheBestThresholdStopsBeforeTheMisses)
{
    MapResult result = measure(2, {{{{LEFT, {0.9f, 0.3f}}, {MIDDLE, {0.605f}}, {RIGHT, {0.4f, 0.2f}}},
                                    {{LEFT, 0}, {MIDDLE, 0}, {MIDDLE, 1}}}});
    const char *const names[] = {"ant", "bee"};
    testing::internal::CaptureStdout();
    map_print_details(&result, &options, names);
    std::string text = testing::internal::GetCapturedStdout();
    EXPECT_TRUE(contains(text, "     0       2     0.6667  1.0000  0.8000  ant\n"));
    EXPECT_TRUE(contains(text, "     1       1     0.0000  0.0000  0.0000  bee\n"));
    EXPECT_TRUE(contains(text, "The best F1 is 0.8000, at -thresh 0.60 (precision 1.0000, recall 0.6667)"));
}

TEST_F(Map, PrintsZerosWhenNothingIsFound)
{
    MapResult result = measure(1, {{{}, {{LEFT, 0}}}});
    const char *const names[] = {"ant"};
    testing::internal::CaptureStdout();
    map_print(&result, &options, names);
    std::string text = testing::internal::GetCapturedStdout();
    EXPECT_TRUE(contains(text, "precision = 0.00, recall = 0.00, F1-score = 0.00"));
    EXPECT_TRUE(contains(text, "TP = 0, FP = 0, FN = 1, average IoU = 0.00 %"));
    EXPECT_TRUE(contains(text, "(mAP@0.50) = 0.000000, or 0.00 %"));
}

TEST_F(Map, TheCurveHasThePrecisionAtEachRecall)
{
    Photo photo = {{{LEFT, {0.9f}}, {MIDDLE, {0.8f}}, {RIGHT, {0.7f}}}, {{LEFT, 0}, {RIGHT, 0}}};
    const float *precision = measure(1, {photo, {{}, {{LEFT, 0}, {RIGHT, 0}}}}).per_class[0].precision;
    EXPECT_EQ(std::vector<float>({precision[0], precision[25], precision[26], precision[50], precision[51]}),
              std::vector<float>({1, 1, 2.f / 3, 2.f / 3, 0}));
}

namespace
{

struct Reviewed : Map {
    ErrorAnalysis analysis = {};

    void look_at(int classes, const std::vector<Photo> &photos)
    {
        Error err = {};
        std::vector<Sample> samples(photos.size());
        for (size_t i = 0; i < photos.size(); i++) samples[i] = sample_of(photos[i].gt_boxes);
        Dataset dataset = {"", samples.data(), (int)samples.size(), 0};
        EXPECT_TRUE(analysis_begin(&analysis, &dataset, classes, &options, &err));
        for (size_t i = 0; i < photos.size(); i++) {
            Found found(photos[i].found);
            Sample difficult = sample_of(photos[i].difficult);
            EXPECT_TRUE(analysis_add(&analysis, &found.view, &samples[i], &difficult, &err));
        }
        arena_adopt(&arena, &analysis.arena);
    }
};

}  // namespace

TEST_F(Reviewed, EachLabelAndPredictionIsInTheMatrixOnce)
{
    Photo right_twice_and_as_other = {{{LEFT, {0.6f, 0.9f}}, {LEFT, {0.5f}}}, {{LEFT, 0}}};
    Photo mistaken_and_faint = {{{LEFT, {0, 0.9f}}, {RIGHT, {0, 0.2f}}}, {{LEFT, 0}, {RIGHT, 1}}};
    Photo difficult = {{{MIDDLE, {0.9f}}}, {}, {{MIDDLE, 0}}};
    look_at(2, {right_twice_and_as_other, mistaken_and_faint, difficult});
    EXPECT_EQ(std::vector<int64_t>(analysis.confusion, analysis.confusion + 9),
              std::vector<int64_t>({1, 1, 0, 0, 0, 1, 1, 1, 0}));
    ASSERT_EQ(analysis.worst_count, 2);
    EXPECT_EQ(std::vector<int>({analysis.worst[0].missed, analysis.worst[0].wrong, analysis.worst[1].missed,
                                analysis.worst[1].wrong}),
              std::vector<int>({2, 1, 0, 2}));
}

TEST_F(Reviewed, KeepsTheWorstImagesAndTheCommonestClasses)
{
    constexpr int PHOTOS = ANALYSIS_CLASSES + 3;
    std::vector<Photo> photos(PHOTOS);
    for (int c = 0; c < PHOTOS; c++) photos[c * 7 % PHOTOS].gt_boxes.assign(c + 1, {LEFT, c});
    look_at(PHOTOS, photos);
    ASSERT_EQ(analysis.worst_count, ANALYSIS_IMAGES);
    for (int i = 0; i < ANALYSIS_IMAGES; i++) EXPECT_EQ(analysis.worst[i].missed, PHOTOS - i);
    int background = analysis.places - 1;
    EXPECT_EQ(analysis.class_at[0], 3);
    EXPECT_EQ(analysis.confusion[background], 4);
    EXPECT_EQ(analysis.confusion[ANALYSIS_CLASSES * analysis.places + background], 1 + 2 + 3);
}
