#include "detect/results.h"

#include "detect/frames.h"
#include "detect/relabel.h"
#include "files.h"
#include "found.h"

namespace
{

constexpr Box INSIDE = {0.5f, 0.5f, 0.25f, 0.5f}, OVERHANGING = {0.5f, 0.5f, 2, 2};

struct ResultFiles : testing::Test {
    TempFolder folder;
    std::string results_folder = folder.path("new/results");
    Arena arena = {};
    Error err = {};
    std::vector<const char *> names = {"ant", "tv/monitor"};
    std::vector<Sample> samples;
    Dataset dataset = {};
    Results results = {};

    ~ResultFiles() override
    {
        arena_free(&arena);
    }

    bool open(ResultFormat format, const std::vector<const char *> &paths, const char *name = nullptr)
    {
        samples.assign(paths.size(), Sample{});
        for (size_t i = 0; i < paths.size(); i++) {
            samples[i].path = paths[i];
            samples[i].w = 200;
            samples[i].h = 100;
        }
        dataset.list = "valid.txt";
        dataset.samples = samples.data();
        dataset.count = (int)samples.size();
        ResultOptions options = {format, results_folder.c_str(), name, (int)names.size(), names.data()};
        return results_open(&results, &dataset, &options, &arena, &err);
    }

    void write(const std::vector<FoundBox> &boxes)
    {
        Found found((int)names.size(), boxes);
        for (int i = 0; i < dataset.count; i++) results_add(&results, i, &found.view);
        EXPECT_TRUE(results_commit(&results, &err)) << err.message;
    }
};

}  // namespace

TEST_F(ResultFiles, VocCountsFromOneAndCutsToTheImage)
{
    ASSERT_TRUE(open(RESULTS_VOC, {"v1.0/photo.rf.jpg"})) << err.message;
    write({{INSIDE, {0.5f}}, {OVERHANGING, {0, 0.25f}}});
    EXPECT_EQ(folder.read("new/results/comp4_det_test_ant.txt"),
              "photo 0.500000 76.000000 26.000000 126.000000 76.000000\n");
    EXPECT_EQ(folder.read("new/results/comp4_det_test_tv_monitor.txt"),
              "photo 0.250000 1.000000 1.000000 200.000000 100.000000\n");
}

TEST_F(ResultFiles, CocoTakesTheLastNumberOfTheStem)
{
    ASSERT_TRUE(open(RESULTS_COCO, {"7/COCO_val2014_000000000042.jpg", "000.jp2", "a12b.png"}, "mine")) << err.message;
    write({{INSIDE, {0.5f}}});
    std::string rest =
        ", \"category_id\":1, \"bbox\":[75.000000, 25.000000, 50.000000, 50.000000], \"score\":0.500000}";
    EXPECT_EQ(folder.read("new/results/mine.json"),
              "[\n{\"image_id\":42" + rest + ",\n{\"image_id\":0" + rest + ",\n{\"image_id\":12" + rest + "\n]\n");
}

TEST_F(ResultFiles, CocoCategoriesSkipTheUnusedNumbers)
{
    names.assign(80, "");
    ASSERT_TRUE(open(RESULTS_COCO, {"1.jpg"})) << err.message;
    write({{INSIDE, std::vector<float>(80, 0.5f)}});
    std::string text = folder.read("new/results/coco_results.json"), unused;
    for (int id = 1; id <= 91; id++)
        if (!occurrences(text, "\"category_id\":" + std::to_string(id) + ",")) unused += std::to_string(id) + " ";
    EXPECT_EQ(unused, "12 26 29 30 45 66 68 69 71 83 91 ");
}

TEST_F(ResultFiles, ImagesThatShareAnIdAreNamed)
{
    std::string warning = capture_stderr([&] { EXPECT_TRUE(open(RESULTS_COCO, {"cat.jpg", "5.jpg", "dog.jpg"})); });
    write({});
    EXPECT_TRUE(contains(warning, "cat.jpg and dog.jpg are both 0"));
    EXPECT_EQ(folder.read("new/results/coco_results.json"), "[\n]\n");
}

TEST_F(ResultFiles, ClassesThatShareAFileAreRefused)
{
    names = {"ant", "bee", "ant"};
    EXPECT_FALSE(open(RESULTS_VOC, {"1.jpg"}));
    EXPECT_TRUE(contains(err.message, "both class 0 and class 2"));
}

TEST_F(ResultFiles, AnAbandonedRunLeavesTheOldResults)
{
    folder.write("new/results/coco_results.json", "old");
    ASSERT_TRUE(open(RESULTS_COCO, {"1.jpg"})) << err.message;
    results_abandon(&results);
    EXPECT_EQ(folder.read("new/results/coco_results.json"), "old");
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(results_folder), {}), 1);
}

TEST_F(ResultFiles, ObjectsAreOrderedByLeftEdgeWithTheBestClassFirst)
{
    names = {"ant", "bee", "cow", "dont_show_dog"};
    Found found(4, {{INSIDE, {0.3f, 0.4f, 0.5f, 0.9f}}, {OVERHANGING, {0, 0.6f}}, {OVERHANGING, {0, 0, 0, 0.9f}}});
    Objects objects;
    ASSERT_TRUE(objects_list(&found.view, names.data(), &arena, &objects, &err));
    testing::internal::CaptureStdout();
    objects_print(&objects, false, 200, 100);
    EXPECT_EQ(testing::internal::GetCapturedStdout(), "bee: 60%\ncow: 50%\nant: 30%\nbee: 40%\n");
}

TEST_F(ResultFiles, FramesEscapeTextAndHaveNoInfinity)
{
    Object object = {{0.5f, 0.5f, INFINITY, 1}, 0, "12\" pizza", 0.5f, true};
    Objects objects = {&object, 1};
    FrameFile frames;
    ASSERT_TRUE(frames_open(&frames, folder.path("out.json").c_str(), &err)) << err.message;
    frames_add(&frames, 1, "a\\b\té.jpg", &objects);
    ASSERT_TRUE(frames_commit(&frames, &err)) << err.message;
    std::string text = folder.read("out.json");
    EXPECT_TRUE(contains(text, R"("filename":"a\\b\u0009é.jpg")"));
    EXPECT_TRUE(contains(text, R"("name":"12\" pizza")"));
    EXPECT_TRUE(contains(text, R"("width":null)"));
}

TEST_F(ResultFiles, SavedLabelsNeverDestroyEarlierOnes)
{
    std::string path = folder.write("a.txt", "original");
    Found first(2, {{INSIDE, {0.3f, 0.6f}}, {OVERHANGING, {}}}), second(2, {});
    for (const Found *found : {&first, &first, &second})
        ASSERT_TRUE(labels_replace(path.c_str(), &found->view, &err)) << err.message;
    EXPECT_EQ(folder.read("a.txt.bak"), "original");
    EXPECT_EQ(folder.read("a.txt.bak2"), "1 0.5000 0.5000 0.2500 0.5000\n");
    EXPECT_FALSE(file_exists(folder.path("a.txt.bak3").c_str()));
    EXPECT_EQ(folder.read("a.txt"), "");
}

TEST_F(ResultFiles, SavedLabelsCanBeTrainedOn)
{
    Found found(1, {{{-0.1f, 0.5f, 0.6f, 3}, {1}}, {{1.5f, 0.5f, 0.2f, 0.2f}, {1}}, {{0.9f, 0.5f, 0.4f, 0.2f}, {1}}});
    ASSERT_TRUE(labels_replace(folder.path("a.txt").c_str(), &found.view, &err)) << err.message;
    EXPECT_EQ(folder.read("a.txt"), "0 0.1000 0.5000 0.2000 1.0000\n0 0.9000 0.5000 0.4000 0.2000\n");
}
