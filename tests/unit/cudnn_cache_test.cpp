#include "gpu/cudnn_cache.h"

#include "files.h"

namespace
{

// A cache of version 1, as the first release writes it. .state files hold such lines too.
const std::string NAME = "engines-v1-NVIDIA-H200-cudnn-91400";
const std::string FIRST = "2 1 64 52 48 128 26 24 256 4 32 56 3 6 7 8 9 5\n";
const std::string SECOND = "0 2 8 13 13 512 13 13 512 1 512 512 3 1 1 1 1 0\n";

// Field by field, so that a new order of the struct shows.
Convolution first_convolution()
{
    Convolution v = {};
    v.pass = CONV_WEIGHT_GRADIENT, v.type = TYPE_F16, v.n = 64;
    v.in_h = 52, v.in_w = 48, v.in_stride = 128;
    v.out_h = 26, v.out_w = 24, v.out_stride = 256;
    v.groups = 4, v.channels = 32, v.filters = 56;
    v.size = 3, v.stride_y = 6, v.stride_x = 7, v.dilation = 8, v.border = 9;
    return v;
}

struct EngineCache : testing::Test {
    TempFolder folder;
    const std::string file = "darknet/" + NAME + ".txt";
    const char *given = getenv("XDG_CACHE_HOME");
    const std::string before = given ? given : "";
    Choices choices = {};

    EngineCache()
    {
        setenv("XDG_CACHE_HOME", folder.root.c_str(), 1);
    }
    ~EngineCache() override
    {
        setenv("XDG_CACHE_HOME", before.c_str(), 1);
        arena_free(&choices.arena);
    }

    void load()
    {
        choices_load(&choices, "NVIDIA H200", 91400);
    }
};

TEST_F(EngineCache, Version1IsRead)
{
    folder.write(file, NAME + "\n" + FIRST + SECOND);
    load();
    EXPECT_EQ(choices.count, 2);
    const Choice *choice = choices_find(&choices, first_convolution());
    ASSERT_TRUE(choice);
    EXPECT_EQ(choice->rank, 5);
}

TEST_F(EngineCache, SavingKeepsWhatAnotherRunHasAdded)
{
    load();
    choices_set(&choices, {first_convolution(), 5, true});
    folder.write(file, NAME + "\n" + SECOND);
    choices_save(&choices);
    EXPECT_EQ(folder.read(file), NAME + "\n" + FIRST + SECOND);
    Error err = {};
    EXPECT_EQ(choices_in_use(&choices, &choices.arena, &err), NAME + "\n" + FIRST);
}

TEST_F(EngineCache, AnotherVersionAndALineCutShortArePassedOver)
{
    folder.write(file, NAME + "\n" + SECOND + FIRST.substr(0, 20));
    load();
    EXPECT_EQ(choices.count, 1);
    EXPECT_FALSE(choices_adopt(&choices, ("engines-v2-NVIDIA-H200-cudnn-91400\n" + FIRST).c_str()));
    EXPECT_FALSE(choices_find(&choices, first_convolution()));
    EXPECT_TRUE(choices_adopt(&choices, (NAME + "\n" + FIRST).c_str()));
    EXPECT_TRUE(choices_find(&choices, first_convolution()));
}

}  // namespace
