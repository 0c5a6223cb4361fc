#include "base/pipeline.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <atomic>
#include <vector>

namespace
{

constexpr int SLOTS = 3, ITEMS = 200;

struct Stream {
    int ending_stage, ending_item;
    bool with_error;
    int slots[SLOTS] = {};
    std::atomic<int> begun[3] = {};
    std::vector<int> out = {};
};

// The first two items wait in their stage until the next is in the one before, so the stages must overlap.
template <int STAGE>
bool stage(void *context, int slot, Error *err)
{
    Stream *s = (Stream *)context;
    int item = s->begun[STAGE]++;
    while (STAGE > 0 && item + STAGE == 2 && s->begun[STAGE > 0 ? STAGE - 1 : 0] < item + 2) sched_yield();
    if (STAGE == s->ending_stage && item == s->ending_item) return s->with_error && fail(err, "broken");
    s->slots[slot] = STAGE == 0 ? item : s->slots[slot] + ITEMS;
    if (STAGE == 2) s->out.push_back(s->slots[slot]);
    return true;
}

TEST(Pipeline, FinishesWhatHasPassedTheStageThatEnds)
{
    const Stage stages[] = {stage<0>, stage<1>, stage<2>};
    std::vector<int> expected;
    for (int item = 0; item < ITEMS; item++) expected.push_back(item + 2 * ITEMS);
    for (int ending = 0; ending < 3; ending++)
        for (bool with_error : {false, true}) {
            Stream stream = {ending, ITEMS, with_error};
            Error err = {};
            EXPECT_EQ(pipeline_run(stages, 3, SLOTS, &stream, &err), !with_error);
            EXPECT_STREQ(err.message, with_error ? "broken" : "");
            EXPECT_EQ(stream.out, expected);
            EXPECT_LE(stream.begun[0], ITEMS + SLOTS);
        }
}

}  // namespace
