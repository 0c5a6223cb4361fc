#include "train/state.h"

#include <math.h>
#include <string.h>

#include "../fuzz/readers.h"
#include "base/checksum.h"
#include "base/random.h"
#include "files.h"

namespace
{

using readers::encoded;

const float MOMENTUM[] = {1, -2, 0.5f}, SQUARES[] = {1, 4, 0}, AVERAGE[] = {7, 8, 9};

RunState example()
{
    return {{7, 640, 0.5, 10, 8, 3.5f, 0, {4, 9, 0, 0}},
            {16, 4, 1, 2, 3},
            {99, 1, 32, 16, "Card", 0},
            1234,
            "a\nb\n",
            2,
            3,
            {MOMENTUM, SQUARES, AVERAGE}};
}

// Empty if the bytes are accepted.
std::string refusal(const std::string &bytes)
{
    Error err = {};
    RunState state;
    bool ok = state_decode(bytes.data(), bytes.size(), "x.state", &state, &err);
    EXPECT_EQ(ok, !failed(&err));
    return err.message;
}

TEST(Checksum, IsTheCrcOfZlibHoweverTheBytesAreCut)
{
    EXPECT_EQ(checksum_add(0, "123456789", 9), 0xcbf43926);
    std::string text = "The quick brown fox jumps over the lazy dog";
    for (size_t cut = 0; cut <= text.size(); cut++)
        EXPECT_EQ(checksum_add(checksum_add(0, text.data(), cut), text.data() + cut, text.size() - cut), 0x414fa339u);
}

TEST(State, ComesBackAsItWasWritten)
{
    RunState written = example(), read;
    std::string bytes = encoded(written);
    Error err = {};
    ASSERT_TRUE(state_decode(bytes.data(), bytes.size(), "x.state", &read, &err)) << err.message;
    EXPECT_EQ(bytes.size(), state_bytes(&written));
    EXPECT_EQ(encoded(read), bytes);
    EXPECT_EQ(read.progress.scaler.clean_updates, 9);
    EXPECT_STREQ(read.tuning, "a\nb\n");
}

TEST(State, Version1HasNoKeyChecksums)
{
    for (uint32_t version : {1, 2}) {
        RunState written = example(), read;
        written.keys = {5, 6};
        written.version = version;
        std::string bytes = encoded(written);
        Error err = {};
        ASSERT_TRUE(state_decode(bytes.data(), bytes.size(), "x.state", &read, &err)) << err.message;
        EXPECT_EQ(bytes.find(written.tuning), version == 1 ? 192u : 200u);
        EXPECT_EQ(std::tuple(read.version, read.keys.layers), std::tuple(version, version == 1 ? 0u : 6u));
    }
}

TEST(State, AnArrayKeepsItsMeaningWhenAnotherIsAbsent)
{
    RunState written = example(), read;
    written.arrays[ARRAY_SQUARES] = nullptr;
    std::string bytes = encoded(written);
    Error err = {};
    ASSERT_TRUE(state_decode(bytes.data(), bytes.size(), "x.state", &read, &err)) << err.message;
    EXPECT_EQ(read.arrays[ARRAY_SQUARES], nullptr);
    EXPECT_EQ(std::string((const char *)read.arrays[ARRAY_EMA], sizeof AVERAGE),
              std::string((const char *)AVERAGE, sizeof AVERAGE));
}

TEST(State, EveryCutAndEveryFlippedBitIsNoticed)
{
    std::string bytes = encoded(example());
    for (size_t size = 0; size < bytes.size(); size++)
        EXPECT_TRUE(contains(refusal(bytes.substr(0, size)), "x.state is damaged"));
    for (size_t bit = 0; bit < 8 * bytes.size(); bit++) {
        std::string flipped = bytes;
        flipped[bit / 8] = (char)(flipped[bit / 8] ^ 1 << bit % 8);
        EXPECT_TRUE(contains(refusal(flipped), "x.state is damaged"));
    }
}

TEST(State, ImpossibleValuesAreRefusedDespiteTheirChecksum)
{
    void (*const spoilers[])(RunState *) = {
        [](RunState *s) { s->progress.iteration = -1; },
        [](RunState *s) { s->progress.best_map = NAN; },
        [](RunState *s) { s->progress.scaler.loss_scale = 0; },
        [](RunState *s) { s->asked.subdivisions = 0; },
        [](RunState *s) { s->adam_since = 11; },
        [](RunState *s) { s->arrays[ARRAY_SQUARES] = MOMENTUM; },
        [](RunState *s) { s->plan.type = 3; },
        [](RunState *s) { s->plan.images = 65; },
        [](RunState *s) { memset(s->plan.device, 'x', sizeof s->plan.device); },
    };
    for (auto spoil : spoilers) {
        RunState state = example();
        spoil(&state);
        EXPECT_TRUE(contains(refusal(encoded(state)), "no run can reach"));
    }
}

TEST(State, WhateverIsAcceptedIsWrittenTheSameAgain)
{
    Random random = {1};
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        std::string bytes = encoded(example());
        size_t checked = bytes.size() - sizeof(uint32_t);
        bytes[random_int(&random, 0, (int)checked - 1)] = (char)random_int(&random, 1, 255);
        uint32_t checksum = checksum_add(0, bytes.data(), checked);
        memcpy(&bytes[checked], &checksum, sizeof checksum);
        Error err = {};
        RunState state;
        if (!state_decode(bytes.data(), bytes.size(), "x.state", &state, &err)) continue;
        accepted++;
        EXPECT_EQ(encoded(state), bytes);
    }
    EXPECT_GT(accepted, 1000);
}

}  // namespace
