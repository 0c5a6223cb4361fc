#include "train/schedule.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <vector>

static Schedule schedule_of(Policy policy)
{
    return {policy, 0.1f, 0.02f, 100, 0, 2, 0.5f, 0.9f, 10, 4, 2, 0, nullptr, nullptr};
}

static void expect_rates(const Schedule &s, const std::vector<std::pair<int, double>> &rates)
{
    for (auto [iteration, rate] : rates)
        EXPECT_NEAR(schedule_learning_rate(&s, 1, iteration), rate, 1e-6 * rate) << "iteration " << iteration;
}

TEST(Schedule, PoliciesFollowTheirFormulas)
{
    expect_rates(schedule_of(POLICY_CONSTANT), {{1, 0.1}, {100, 0.1}});
    expect_rates(schedule_of(POLICY_STEP), {{9, 0.1}, {10, 0.05}, {19, 0.05}, {30, 0.0125}});
    expect_rates(schedule_of(POLICY_EXP), {{1, 0.09}, {3, 0.0729}});
    expect_rates(schedule_of(POLICY_POLY), {{10, 0.081}, {50, 0.025}, {100, 0}});
    expect_rates(schedule_of(POLICY_SIGMOID), {{8, 0.1 / (1 + exp(-1.8))}, {10, 0.05}, {12, 0.1 / (1 + exp(1.8))}});
}

TEST(Schedule, StepsMultiplyFromTheirOwnIterationOn)
{
    int steps[] = {20, 40};
    float scales[] = {0.1f, 0.5f};
    Schedule s = schedule_of(POLICY_STEPS);
    s.step_count = 2, s.steps = steps, s.scales = scales;
    expect_rates(s, {{19, 0.1}, {20, 0.01}, {39, 0.01}, {40, 0.005}, {100, 0.005}});
}

TEST(Schedule, ANegativeFirstStepAppliesFromTheStart)
{
    int steps[] = {-1, 50};
    float scales[] = {0.1f, 10};
    Schedule s = schedule_of(POLICY_STEPS);
    s.step_count = 2, s.steps = steps, s.scales = scales;
    expect_rates(s, {{1, 0.01}, {49, 0.01}, {50, 0.1}});
}

TEST(Schedule, SgdrEndsEachCycleAtTheMinimum)
{
    Schedule s = schedule_of(POLICY_SGDR);
    double first = 0.02 + 0.04 * (1 + sqrt(0.5));
    expect_rates(s, {{1, first}, {2, 0.06}, {4, 0.02}, {6, first}, {8, 0.06}, {12, 0.02}, {20, 0.06}, {28, 0.02}});
    s.sgdr_mult = 1;
    expect_rates(s, {{4, 0.02}, {5, first}, {98, 0.06}, {100, 0.02}});
}

TEST(Schedule, TheRandomRateIsAPowerOfAUniformNumber)
{
    Schedule s = schedule_of(POLICY_RANDOM);
    double sum = 0;
    for (int iteration = 1; iteration <= 10000; iteration++) sum += schedule_learning_rate(&s, 1, iteration);
    EXPECT_NEAR(sum / 10000, 0.1 / 3, 0.001);
    EXPECT_NE(schedule_learning_rate(&s, 1, 5), schedule_learning_rate(&s, 2, 5));
}

TEST(Schedule, BurnInComesBeforeEveryPolicy)
{
    for (int policy = POLICY_CONSTANT; policy <= POLICY_SGDR; policy++) {
        Schedule plain = schedule_of((Policy)policy), s = plain;
        s.warmup_iterations = 20;
        expect_rates(s, {{1, 0.1 / 400}, {10, 0.025}, {19, 0.09025}, {20, schedule_learning_rate(&plain, 1, 20)}});
    }
}

static Settings random_settings(int width, int height, float random)
{
    Settings s = {};
    s.width = width, s.height = height;
    s.schedule.max_batches = 5000;
    s.augmentation.random = random;
    s.augmentation.resize_step = 32;
    return s;
}

TEST(Schedule, RandomSizesLastTenIterationsAndAreLargestAtBothEnds)
{
    Settings s = random_settings(416, 416, 1.4f);
    std::set<int> sides;
    for (int iteration = 1; iteration <= 5000; iteration++) {
        Size size = schedule_size(&s, 7, iteration);
        bool at_an_end = iteration <= 10 || iteration > 4900;
        EXPECT_EQ(size.w, at_an_end ? 608 : schedule_size(&s, 7, (iteration - 1) / 10 * 10 + 1).w) << iteration;
        EXPECT_EQ(size.w, size.h);
        sides.insert(size.w);
    }
    EXPECT_EQ(sides, (std::set<int>{320, 352, 384, 416, 448, 480, 512, 544, 576, 608}));
}

TEST(Schedule, WithoutRandomTheSizeStays)
{
    Settings s = random_settings(100, 60, 0);
    for (int iteration : {1, 2500, 5000}) EXPECT_TRUE(same_size(schedule_size(&s, 7, iteration), {100, 60}));
}

TEST(Schedule, TheListOfSizesCoversTheIterationsToCome)
{
    Settings s = random_settings(640, 352, 1.4f);
    for (int first : {1, 4875, 4901}) {
        Arena arena = {};
        Error err = {};
        Size *sizes;
        int count = schedule_sizes(&s, 7, first, &arena, &sizes, &err);
        std::set<std::pair<int, int>> listed, used;
        for (int i = 0; i < count; i++) listed.insert({sizes[i].w, sizes[i].h});
        for (int i = first; i <= 5000; i++) used.insert({schedule_size(&s, 7, i).w, schedule_size(&s, 7, i).h});
        EXPECT_EQ(listed, used);
        EXPECT_EQ(count, (int)used.size());
        EXPECT_TRUE(same_size(sizes[0], {928, 512}));
        arena_free(&arena);
    }
}
