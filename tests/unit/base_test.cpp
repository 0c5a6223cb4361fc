// Arenas, errors, threads, random numbers and boxes.
#include <algorithm>
#include <atomic>
#include <set>
#include <thread>

#include "base/arena.h"
#include "base/box.h"
#include "base/random.h"
#include "base/thread_pool.h"
#include "files.h"

namespace
{

struct Arenas : testing::Test {
    Arena arena = {};
    Error err = {};

    ~Arenas() override
    {
        arena_free(&arena);
    }
};

TEST_F(Arenas, MemoryIsZeroedAlignedAndUnshared)
{
    for (size_t bytes : {0, 1, 17, 65000, 1000, 200000, 3}) {
        char *memory = ARENA_NEW(&arena, char, bytes, &err);
        ASSERT_NE(memory, nullptr);
        EXPECT_EQ((uintptr_t)memory % alignof(max_align_t), 0u);
        EXPECT_EQ((size_t)std::count(memory, memory + bytes, 0), bytes);
        std::fill_n(memory, bytes, 1);
    }
}

TEST_F(Arenas, AnOverflowingSizeIsAnError)
{
    EXPECT_EQ(arena_push(&arena, SIZE_MAX / 2, 4, &err), nullptr);
    EXPECT_TRUE(contains(err.message, "out of host memory"));
}

TEST_F(Arenas, AGrowingArrayKeepsItsItems)
{
    int *items = nullptr;
    for (int i = 0; i < 1000; i++) {
        items = ARENA_GROW(&arena, int, items, i, &err);
        items[i] = i;
        *ARENA_NEW(&arena, int, 1, &err) = -1;
    }
    for (int i = 0; i < 1000; i++) ASSERT_EQ(items[i], i);
}

TEST_F(Arenas, AdoptedMemoryOutlivesItsFirstArena)
{
    Arena other = {};
    const char *text = arena_printf(&other, &err, "%s %d", "layer", 7);
    arena_adopt(&arena, &other);
    arena_free(&other);
    EXPECT_STREQ(text, "layer 7");
}

TEST(Errors, ErrorsAccumulateOnePerLine)
{
    Error err = {}, other = {};
    fail_with(&err, &other);
    EXPECT_FALSE(failed(&err));
    EXPECT_FALSE(fail(&err, "first %d", 1));
    fail(&other, "second");
    fail(&other, "third");
    EXPECT_FALSE(fail_with(&err, &other));
    EXPECT_STREQ(err.message, "first 1\nsecond\nthird");
    EXPECT_EQ(err.count, 3);
}

TEST(Errors, ErrorsThatDoNotFitAreCounted)
{
    Error err = {}, outer = {};
    for (int i = 0; i < 100; i++) fail(&err, "<%100d>", i);
    fail_with(&outer, &err);
    EXPECT_EQ(outer.count, 100);
    EXPECT_GT(outer.omitted, 0);
    EXPECT_EQ(occurrences(outer.message, ">"), outer.count - outer.omitted);
}

TEST(Errors, WarningsAndNotesAreLinesOnStderr)
{
    EXPECT_EQ(capture_stderr([] { warn("odd %d", 1); }), "warning: odd 1\n");
    EXPECT_EQ(capture_stderr([] { note("fine"); }), "fine\n");
}

void expect_each_index_once(Pool *pool, int count)
{
    std::vector<std::atomic<int>> runs(count), users(pool_size(pool));
    pool_for(pool, count, [&](int index, int worker) {
        EXPECT_EQ(users.at(worker)++, 0);
        runs.at(index)++;
        users.at(worker)--;
    });
    EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), count);
}

TEST(Pools, EachIndexRunsOnceAndWorkersAreNotShared)
{
    for (int threads : {0, 1, 4}) {
        Error err = {};
        Pool *pool = pool_open(threads, &err);
        EXPECT_EQ(pool_size(pool), threads ? threads : core_count());
        for (int count : {0, 1, 2, 1000, 3}) expect_each_index_once(pool, count);
        pool_close(pool);
    }
}

TEST(Pools, CallersTakeTurns)
{
    Error err = {};
    Pool *pool = pool_open(3, &err);
    auto call_often = [&] {
        for (int count = 0; count < 100; count++) expect_each_index_once(pool, count);
    };
    std::thread other(call_often);
    call_often();
    other.join();
    pool_close(pool);
}

TEST(RandomNumbers, TheSequenceIsSplitMix64)
{
    Random random = {0};
    EXPECT_EQ(random_bits(&random), 0xe220a8397b1dcdafULL);
    EXPECT_EQ(random_bits(&random), 0x6e789e6aa1b965f4ULL);
}

TEST(RandomNumbers, SeedPurposeAndIndexEachGiveAnotherSequence)
{
    std::set<uint64_t> seen;
    for (int seed = 0; seed < 10; seed++)
        for (RandomPurpose purpose : {RANDOM_WEIGHTS, RANDOM_ORDER, RANDOM_AUGMENT})
            for (int index = 0; index < 10; index++) {
                Random random = random_start(seed, purpose, index);
                for (int draw = 0; draw < 10; draw++) seen.insert(random_bits(&random));
            }
    EXPECT_EQ(seen.size(), 3000u);
}

TEST(RandomNumbers, DrawsFillTheirRangesEvenly)
{
    Random random = random_start(1, RANDOM_AUGMENT, 0);
    std::vector<int> ints(4), floats(4), scales(2);
    for (int i = 0; i < 40000; i++) {
        ints.at(random_int(&random, -1, 2) + 1)++;
        floats.at((int)floorf(random_float(&random, -1, 3)) + 1)++;
        float scale = random_scale(&random, 1.5f);
        ASSERT_TRUE(scale >= 1 / 1.5f && scale <= 1.5f);
        scales[scale > 1]++;
    }
    // Four standard deviations.
    for (int count : ints) EXPECT_NEAR(count, 10000, 350);
    for (int count : floats) EXPECT_NEAR(count, 10000, 350);
    EXPECT_NEAR(scales[0], 20000, 400);
}

TEST(Boxes, MeasuresMatchTheirFormulas)
{
    // They share 1 of 5 units of area, within a 3 x 2 rectangle; the centres are 1 and 0.5 apart.
    Box a = {1, 1, 2, 2}, b = {2, 1.5f, 2, 1};
    float iou = 0.2f, distance = 1.25f / 13, aspect = 0.04195646f;
    EXPECT_FLOAT_EQ(box_iou_of_kind(IOU_PLAIN, a, b), iou);
    EXPECT_NEAR(box_iou_of_kind(IOU_GIOU, a, b), iou - 1.0f / 6, 1e-6);
    EXPECT_NEAR(box_iou_of_kind(IOU_DIOU, a, b), iou - powf(distance, 0.6f), 1e-6);
    EXPECT_NEAR(box_iou_of_kind(IOU_CIOU, a, b), iou - distance - aspect * aspect / (1 - iou + aspect), 1e-6);
}

TEST(Boxes, EqualBoxesAgreeFullyAndSeparateOnesNotAtAll)
{
    Box a = {0.5f, 0.5f, 0.25f, 0.5f}, apart = {2, 2, 0.25f, 0.25f}, point = {0.5f, 0.5f, 0, 0};
    for (IouKind iou_kind : {IOU_PLAIN, IOU_GIOU, IOU_DIOU, IOU_CIOU}) EXPECT_EQ(box_iou_of_kind(iou_kind, a, a), 1);
    EXPECT_EQ(box_iou(a, apart), 0);
    EXPECT_EQ(box_iou(point, point), 0);
    EXPECT_EQ(box_distance(point, point), 0);
}

}  // namespace
