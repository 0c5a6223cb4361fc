#include "metrics/label_review.h"

#include <gtest/gtest.h>

#include <deque>
#include <vector>

namespace
{

constexpr Box LEFT = {0.25f, 0.5f, 0.2f, 0.2f}, SHIFTED = {0.35f, 0.5f, 0.2f, 0.2f}, RIGHT = {0.75f, 0.5f, 0.2f, 0.2f};

struct Review : testing::Test {
    LabelReview review = {{}, {0.5f, 0.25f, 0, nullptr}, nullptr, 0, nullptr, 0};
    std::deque<std::vector<GroundTruth>> labels;
    std::deque<Sample> samples;
    Error err = {};

    void add(const std::vector<GroundTruth> &own, std::vector<Detection> found, const Sample *difficult = nullptr)
    {
        labels.push_back(own);
        samples.push_back({"", 0, 100, 100, labels.back().data(), (int)own.size(), (int)samples.size()});
        Detections detections = {found.data(), (int)found.size()};
        ASSERT_TRUE(review_add(&review, &detections, &samples.back(), difficult, &err));
    }

    void TearDown() override
    {
        arena_free(&review.arena);
    }
};

TEST_F(Review, EachFaultIsNamedOnce)
{
    add({{LEFT, 0}}, {{LEFT, 1, 0.9f, 0}, {LEFT, 2, 0.5f, 0}, {LEFT, 0, 0.1f, 0}});
    add({{LEFT, 0}}, {{LEFT, 0, 0.9f, 0}, {RIGHT, 0, 0.8f, 1}, {RIGHT, 1, 0.7f, 1}});
    add({{SHIFTED, 0}}, {{LEFT, 0, 0.9f, 0}});
    ASSERT_EQ(review.finding_count, 3u);
    EXPECT_EQ(review.findings[0].fault, FAULT_WRONG_CLASS);
    EXPECT_FLOAT_EQ(review.findings[0].evidence, 0.8f);
    EXPECT_EQ(review.findings[1].fault, FAULT_MISSING_BOX);
    EXPECT_EQ(review.findings[1].label, nullptr);
    EXPECT_EQ(review.findings[2].fault, FAULT_MISPLACED_BOX);
    EXPECT_EQ(review.findings[2].label, labels[2].data());
}

TEST_F(Review, AConfirmedNeighbourIsNotBlamed)
{
    add({{SHIFTED, 0}}, {{LEFT, 0, 0.9f, 0}, {SHIFTED, 0, 0.6f, 1}});
    ASSERT_EQ(review.finding_count, 1u);
    EXPECT_EQ(review.findings[0].fault, FAULT_MISSING_BOX);
}

TEST_F(Review, SecondGuessesWeakScoresAndDifficultObjectsSayNothing)
{
    GroundTruth hard = {RIGHT, 0};
    Sample difficult = {"", 0, 100, 100, &hard, 1, 0};
    add({{LEFT, 0}}, {{LEFT, 0, 0.6f, 0}, {LEFT, 1, 0.7f, 0}, {RIGHT, 0, 0.9f, 1}}, &difficult);
    add({}, {{LEFT, 0, 0.2f, 0}});
    EXPECT_TRUE(review_rank(&review, &err));
    EXPECT_EQ(review.finding_count, 0u);
}

TEST_F(Review, AClassThatOftenLacksLabelsRanksLowerWhateverItsScores)
{
    for (int i = 0; i < 4; i++) add({{LEFT, 0}}, {{LEFT, 0, 0.9f, 0}, {RIGHT, 0, 0.95f, 1}});
    for (int i = 0; i < 8; i++) add({{LEFT, 1}}, {{LEFT, 1, 0.5f, 0}});
    add({}, {{LEFT, 1, 0.6f, 0}});
    add({}, {{LEFT, 1, 0.3f, 0}});
    ASSERT_TRUE(review_rank(&review, &err));
    ASSERT_EQ(review.finding_count, 6u);
    EXPECT_EQ(review.findings[0].detection.score, 0.6f);
    EXPECT_FLOAT_EQ(review.findings[0].reliability, 8.f / 10);
    for (int i = 1; i < 5; i++) EXPECT_FLOAT_EQ(review.findings[i].reliability, 4.f / 9);
    EXPECT_EQ(review.findings[5].reliability, 0);
}

}  // namespace
