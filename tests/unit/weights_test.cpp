#include "formats/weights.h"

#include <math.h>

#include <numeric>

#include "network_fixture.h"
#include "train/state.h"

namespace
{

template <typename Value>
std::string bytes_of(const std::vector<Value> &values)
{
    return {(const char *)values.data(), values.size() * sizeof(Value)};
}

std::string header(uint64_t seen = 0)
{
    return bytes_of<int32_t>({0, 2, 5}) + bytes_of<uint64_t>({seen});
}

// The floats first, first + 1, ...
std::string counting(int count, float first = 1)
{
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), first);
    return bytes_of(values);
}

struct Weights : NetworkFixture {
    // The values of the three convolutions.
    static constexpr int FIRST = 4 * 4 + 4 * 3 * 9, SECOND = 14 + 14 * 4, THIRD = 14 + 14 * 8,
                         ALL = FIRST + SECOND + THIRD;

    // Loads on top of initial values, as training does.
    bool load(const std::string &bytes, WeightsNeed need, const Changes &changes = {})
    {
        if (!read(changes) || !network_init_params(&net, 1, &err)) return false;
        initial = saved().substr(header().size());
        folder.write("a.weights", bytes);
        bool ok = false;
        warnings = capture_stderr([&] { ok = weights_load(&net, "a.weights", need, &err); });
        return ok;
    }

    std::string refusal(const std::string &bytes, WeightsNeed need = WEIGHTS_ALL)
    {
        EXPECT_FALSE(load(bytes, need));
        return err.message;
    }

    std::string saved()
    {
        EXPECT_TRUE(weights_save(&net, net.params, net.seen, net.layer_count, "b.weights", &err)) << err.message;
        return folder.read("b.weights");
    }

    std::string initial;
};

TEST_F(Weights, AFileComesBackByteForByte)
{
    std::string file = header(5000000000) + counting(ALL);
    ASSERT_TRUE(load(file, WEIGHTS_ALL)) << err.message;
    EXPECT_EQ(net.seen, 5000000000u);
    EXPECT_EQ(saved(), file);
    EXPECT_EQ(warnings, "");

    // Layer 0 is then larger than the reader's buffer, and a depthwise and a grouped layer follow it.
    Changes odd = {{"channels=3", "channels=500"},
                   {"[maxpool]", "[conv]\nfilters=4\ngroups=4\nsize=3\npad=1\n[conv]\nfilters=4\ngroups=2\n[maxpool]"},
                   {"layers=1", "layers=3"}};
    file = header() + counting(ALL + 4 * 497 * 9 + (4 + 4 * 9) + (4 + 4 * 2));
    ASSERT_TRUE(load(file, WEIGHTS_ALL, odd)) << err.message;
    EXPECT_EQ(saved(), file);
}

TEST_F(Weights, OldHeadersCountImagesIn32Bits)
{
    for (const std::vector<int32_t> &old : {std::vector{0, 1, 0, 640}, {0, 0, 0, 640}, {1001, 0, 0, 640}}) {
        ASSERT_TRUE(load(bytes_of(old) + counting(ALL), WEIGHTS_ALL)) << err.message;
        EXPECT_EQ(saved(), header(640) + counting(ALL));
    }
}

TEST_F(Weights, AFlippedLayerIsTransposedOnLoadingAndBackOnSaving)
{
    std::vector<float> by_channel;
    for (int channel = 0; channel < 4; channel++)
        for (int filter = 0; filter < 14; filter++)
            by_channel.push_back((float)(FIRST + 14 + 1 + filter * 4 + channel));
    std::string file = header() + counting(FIRST + 14) + bytes_of(by_channel) + counting(THIRD, FIRST + SECOND + 1);
    ASSERT_TRUE(load(file, WEIGHTS_ALL, {{"filters=14", "filters=14\nflipped=1"}})) << err.message;
    EXPECT_EQ(saved(), file);
    for (int i = 0; i < net.layout.count; i++) net.layout.params[i].flipped = false;
    EXPECT_EQ(saved(), header() + counting(ALL));
}

// The header that is saved has an ordinary version, so the weights must not stay transposed.
TEST_F(Weights, AConnectedLayerOfTheOldestFilesIsSavedTheUsualWay)
{
    folder.write("old.cfg", "[net]\nwidth=1\nheight=1\nchannels=3\n[connected]\noutput=2\n");
    folder.write("old.weights", bytes_of<int32_t>({1001, 0, 0, 0}) + counting(2) + bytes_of<float>({3, 6, 4, 7, 5, 8}));
    ASSERT_TRUE(network_read(&net, "old.cfg", false, &err) && weights_load(&net, "old.weights", WEIGHTS_ALL, &err))
        << err.message;
    EXPECT_EQ(saved(), header() + counting(8));
}

TEST_F(Weights, AFileCutShortNamesBothSizesAndTheLayer)
{
    for (WeightsNeed need : {WEIGHTS_ALL, WEIGHTS_SOME}) {
        EXPECT_EQ(refusal(header() + counting(FIRST + 9), need),
                  "a.weights has 552 bytes, but a.cfg needs 1300\n"
                  "  it ends within layer 2: it is cut short, or was made for another cfg");
        EXPECT_TRUE(contains(refusal(header().substr(0, 17), need), "ends within the header"));
        EXPECT_TRUE(contains(refusal("", need), "ends within the header"));
    }
    ASSERT_TRUE(load(header() + counting(FIRST + 9), WEIGHTS_WHOLE_LAYERS)) << err.message;
    EXPECT_EQ(net.layers_loaded, 2);
}

TEST_F(Weights, AFileEndingBetweenLayersStartsTrainingButCannotDetect)
{
    std::string file = header() + counting(FIRST);
    EXPECT_TRUE(contains(refusal(file), "it ends before layer 2; such a file can start a training run"));
    ASSERT_TRUE(load(file, WEIGHTS_SOME)) << err.message;
    EXPECT_EQ(warnings, "a.weights holds layers 0 to 1; the other 7 start from random weights\n");
    EXPECT_EQ(saved(), file + initial.substr(FIRST * sizeof(float)));
    ASSERT_TRUE(load(header(), WEIGHTS_SOME)) << err.message;
    EXPECT_TRUE(contains(warnings, "holds no layer"));
}

TEST_F(Weights, AFileForAnotherCfgNamesBothSizes)
{
    for (WeightsNeed need : {WEIGHTS_ALL, WEIGHTS_SOME, WEIGHTS_WHOLE_LAYERS})
        EXPECT_TRUE(contains(refusal(header() + counting(ALL + 1), need),
                             "a.weights has 1304 bytes, but a.cfg needs 1300\n  it was made for another cfg"));
}

TEST_F(Weights, AnotherClassCountIsNamedAndTrainingLeavesOutTheHeads)
{
    // A convolution after the first head shows that reading goes on at the right place.
    constexpr int EXTRA = 4 + 4 * 4;
    Changes extra = {{"layers=1", "layers=1\n[conv]\nfilters=4"}};
    for (int classes : {1, 80}) {
        int filters = 2 * (classes + 5);
        std::string file = header() + counting(FIRST) + counting(filters * 5, 1000) + counting(EXTRA, 500) +
                           counting(filters * 9, 2000);
        EXPECT_FALSE(load(file, WEIGHTS_ALL, extra));
        EXPECT_TRUE(
            contains(err.message, "fits this cfg with classes=" + std::to_string(classes) + ", not the 2 of line 44"));
        ASSERT_TRUE(load(file, WEIGHTS_SOME, extra)) << err.message;
        EXPECT_TRUE(contains(warnings, "warning: a.weights was made for " + std::to_string(classes) + " classes"));
        EXPECT_EQ(saved(), header() + counting(FIRST) + initial.substr(FIRST * sizeof(float), SECOND * sizeof(float)) +
                               counting(EXTRA, 500) + initial.substr((FIRST + SECOND + EXTRA) * sizeof(float)));
        ASSERT_TRUE(load(file, WEIGHTS_WHOLE_LAYERS, extra)) << err.message;
        EXPECT_EQ(net.layers_loaded, 2);
    }
}

TEST_F(Weights, WhatIsNoWeightsFileIsCalledSo)
{
    EXPECT_TRUE(contains(refusal("<!DOCTYPE html><html>Not Found</html>"), "a.weights is not a .weights file"));
    EXPECT_TRUE(contains(refusal(CFG), "a.weights is not a .weights file"));
    EXPECT_TRUE(contains(refusal(std::string(STATE_MAGIC, sizeof STATE_MAGIC) + CFG), "a checkpoint's state"));
    EXPECT_TRUE(contains(refusal(std::string("PK\3\4") + CFG), "PyTorch's .pt"));
    EXPECT_TRUE(contains(refusal("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"));
    EXPECT_FALSE(weights_load(&net, ".", WEIGHTS_ALL, &err));
    EXPECT_TRUE(contains(err.message, "nor any plain file"));
    EXPECT_FALSE(weights_load(&net, "a.weights\r", WEIGHTS_ALL, &err));
    EXPECT_TRUE(contains(err.message, "a.weights\\r: No such file"));
}

TEST_F(Weights, ValuesThatAreNotFiniteAreNeitherReadNorWritten)
{
    EXPECT_TRUE(
        contains(refusal(header() + counting(ALL - 1) + bytes_of<float>({NAN})), "layer 7 holds NaN or infinite"));
    ASSERT_TRUE(load(header() + counting(ALL), WEIGHTS_ALL)) << err.message;
    std::string before = saved();
    net.params[0] = INFINITY;
    EXPECT_FALSE(weights_save(&net, net.params, 0, net.layer_count, "b.weights", &err));
    EXPECT_TRUE(contains(err.message, "b.weights was not written: layer 0"));
    EXPECT_EQ(folder.read("b.weights"), before);
}

TEST_F(Weights, ANegativeVarianceIsRefusedButNotItsRounding)
{
    auto with_variance = [](float value) {
        return header() + counting(12) + bytes_of<float>({value}) + counting(ALL - 13);
    };
    EXPECT_TRUE(contains(refusal(with_variance(-0.01f)), "a.weights: layer 0 holds negative variances"));
    EXPECT_TRUE(load(with_variance(-1e-9f), WEIGHTS_ALL)) << err.message;
}

// Layer 0 has 4 filters of 900 weights, after 16 other values.
struct ZerosInWeights : Weights {
    static constexpr int START = 16, FILTER = 900, COUNT = ALL + 4 * 97 * 9;

    std::vector<float> values = std::vector<float>(COUNT, 1);

    bool loads_with_zeros(int first, int count, WeightsNeed need = WEIGHTS_ALL)
    {
        std::vector<float> file = values;
        std::fill_n(&file[first], count, 0);
        bool ok = load(header() + bytes_of(file), need, {{"channels=3", "channels=100"}});
        EXPECT_TRUE(ok || contains(err.message, "as an unfinished download or copy does"));
        return ok;
    }
};

TEST_F(ZerosInWeights, ATailIsRefusedWhereverItStarts)
{
    for (int count = 16; count <= COUNT; count += count < 140 ? 1 : 97)
        EXPECT_EQ(loads_with_zeros(COUNT - count, count), count == 14 * 8) << count;  // but for a layer set to zeros
    for (WeightsNeed need : {WEIGHTS_SOME, WEIGHTS_WHOLE_LAYERS}) EXPECT_FALSE(loads_with_zeros(0, COUNT, need));
    EXPECT_TRUE(contains(refusal(std::string(20 + 4 * ALL, 0)), "a.weights starts with zeros"));
}

TEST_F(ZerosInWeights, EachMissingDiskBlockIsRefused)
{
    constexpr int BLOCK = 1024, HEADER = 5;
    for (int block = 1; block < 3; block++) EXPECT_FALSE(loads_with_zeros(block * BLOCK - HEADER, BLOCK));
    EXPECT_TRUE(contains(err.message, "a.weights has 1024 zeros in a row among the weights of layer 0"));
}

TEST_F(ZerosInWeights, PrunedFiltersAndSparseWeightsLoad)
{
    EXPECT_TRUE(loads_with_zeros(START + FILTER, 2 * FILTER));
    for (int i = 0; i < COUNT; i++) values[i] = i % 5 == 0 ? 1 : 0;
    EXPECT_TRUE(loads_with_zeros(START + FILTER - 9, FILTER + 20));
    EXPECT_FALSE(loads_with_zeros(COUNT - 40, 40));
}

TEST_F(Weights, RandomStartingWeightsLoadAlsoWhereTheyEndInStatistics)
{
    folder.write("b.cfg", "[net]\nwidth=1\nheight=1\nchannels=3\n[conv]\nfilters=2000\n[batchnorm]\n");
    ASSERT_TRUE(network_read(&net, "b.cfg", false, &err) && network_init_params(&net, 1, &err));
    std::string file = saved();
    EXPECT_EQ(file.substr(file.size() - 16000), std::string(16000, 0));
    EXPECT_TRUE(weights_load(&net, "b.weights", WEIGHTS_ALL, &err)) << err.message;
}

}  // namespace
