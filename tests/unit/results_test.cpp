#include "writers/result_files.h"

#include "detections_fixture.h"
#include "files.h"
#include "writers/json_writer.h"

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
        ResultOptions options = {format, results_folder.c_str(), name, (int)names.size(), names.data(), nullptr};
        return results_open(&results, &dataset, &options, &arena, &err);
    }

    void write(const std::vector<FoundBox> &boxes)
    {
        Found found(boxes);
        for (int i = 0; i < dataset.count; i++) EXPECT_TRUE(results_add(&results, i, &found.view, &err));
        EXPECT_TRUE(results_commit(&results, &err)) << err.message;
    }

    std::string ids(ResultFormat format, const std::vector<const char *> &paths)
    {
        std::string joined;
        capture_stderr([&] { EXPECT_TRUE(open(format, paths)) << err.message; });
        for (size_t i = 0; results.ids && i < paths.size(); i++)
            joined += (i ? " " : "") + std::string(results.ids[i].id);
        results_abandon(&results);
        return joined;
    }

    std::string unused_categories()
    {
        EXPECT_TRUE(open(RESULTS_COCO, {"1.jpg"})) << err.message;
        write({{INSIDE, std::vector<float>(names.size(), 0.5f)}});
        std::string text = folder.read("new/results/coco_results.json"), unused;
        for (int id = 1; id <= 91; id++)
            if (!occurrences(text, "\"category_id\":" + std::to_string(id) + ",")) unused += std::to_string(id) + " ";
        return unused;
    }
};

}  // namespace

TEST_F(ResultFiles, VocCountsFromOneAndCutsToTheImage)
{
    ASSERT_TRUE(open(RESULTS_VOC, {"v1.0/photo.rf.jpg"})) << err.message;
    write({{INSIDE, {0.5f}}, {OVERHANGING, {0, 0.25f}}});
    EXPECT_EQ(folder.read("new/results/comp4_det_test_ant.txt"),
              "photo.rf 0.500000 76.000000 26.000000 126.000000 76.000000\n");
    EXPECT_EQ(folder.read("new/results/comp4_det_test_tv_monitor.txt"),
              "photo.rf 0.250000 1.000000 1.000000 200.000000 100.000000\n");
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

TEST_F(ResultFiles, OnlyCocosOwnClassesSkipTheUnusedNumbers)
{
    names.assign(80, "other");
    EXPECT_EQ(unused_categories(), "81 82 83 84 85 86 87 88 89 90 91 ");
    names[0] = "person", names[1] = "bicycle", names[79] = "toothbrush";
    EXPECT_EQ(unused_categories(), "12 26 29 30 45 66 68 69 71 83 91 ");
}

TEST_F(ResultFiles, NoTwoImagesShareAVocId)
{
    EXPECT_EQ(ids(RESULTS_VOC, {"a/x.1.jpg", "b/x.2.jpg", "50%.jpg"}), "x.1 x.2 50%");
    EXPECT_EQ(ids(RESULTS_VOC, {"/set/clip1/0.jpg", "/set/clip2/0.jpg"}), "clip1/0 clip2/0");
    EXPECT_EQ(ids(RESULTS_VOC, {"set/0.jpg", "set/0.png"}), "0.jpg 0.png");
    EXPECT_EQ(ids(RESULTS_VOC, {"a b.jpg", "a%20b.jpg"}), "a%20b.jpg a%2520b.jpg");
    EXPECT_EQ(ids(RESULTS_VOC, {"é\t\u202f\xff.jpg"}), "é%09%E2%80%AF%FF");
}

TEST_F(ResultFiles, NoTwoImagesShareACocoId)
{
    EXPECT_EQ(ids(RESULTS_COCO, {"0017_jpg.rf.a9.jpg", "0018_jpg.rf.b8.jpg"}), "17 18");
    EXPECT_EQ(ids(RESULTS_COCO, {"cam1.0001.jpg", "cam1.0002.jpg"}), "1 2");
    EXPECT_EQ(ids(RESULTS_COCO, {"my \"cat\".jpg", "5.jpg"}), R"("my \"cat\"" "5")");
    EXPECT_EQ(ids(RESULTS_COCO, {"a/1.jpg", "b/1.jpg"}), R"("a/1" "b/1")");
}

TEST_F(ResultFiles, AnImageThatIsListedTwiceIsRefused)
{
    EXPECT_FALSE(open(RESULTS_VOC, {"1.jpg", "2.jpg", "1.jpg"}));
    EXPECT_TRUE(contains(err.message, "1.jpg is listed in line"));
}

TEST_F(ResultFiles, ClassesOfOneNameGetAFileEach)
{
    names = {"ant", "bee", "ant"};
    ASSERT_TRUE(open(RESULTS_VOC, {"1.jpg"}, "")) << err.message;
    write({{OVERHANGING, {0.25f, 0, 0.5f}}});
    EXPECT_EQ(folder.read("new/results/ant_0.txt").substr(0, 6), "1 0.25");
    EXPECT_EQ(folder.read("new/results/bee.txt"), "");
    EXPECT_EQ(folder.read("new/results/ant_2.txt").substr(0, 6), "1 0.50");
}

TEST_F(ResultFiles, RowsBeyondTheBufferComeBackByFileAndInOrder)
{
    constexpr int ROWS = 2 * SPOOL_BUFFER_ROWS + 77, FILES = 6;
    auto file_of = [](int i) { return i < SPOOL_BUFFER_ROWS ? i % 3 : 2 + 2 * (i % 2); };
    Spool spool;
    ASSERT_TRUE(folder_prepare(results_folder.c_str(), &err));
    ASSERT_TRUE(spool_open(&spool, results_folder.c_str(), &arena, &err));
    std::vector<int> expected[FILES];
    for (int i = 0; i < ROWS; i++) {
        ASSERT_TRUE(spool_add(&spool, {file_of(i), i, 0, 1, INSIDE}, &err)) << err.message;
        expected[file_of(i)].push_back(i);
    }
    EXPECT_EQ(spool.run_count, 2);
    EXPECT_TRUE(std::filesystem::is_empty(results_folder));
    spool_finish(&spool);
    for (int file = 0; file < FILES; file++) {
        std::vector<int> taken;
        auto take = [](void *to, const ResultRow *row) { ((std::vector<int> *)to)->push_back(row->sample); };
        EXPECT_TRUE(spool_take(&spool, file, take, &taken, &err)) << err.message;
        EXPECT_TRUE(taken == expected[file]) << file;
    }
    spool_close(&spool);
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
    Found found({{INSIDE, {0.3f, 0.4f, 0.5f, 0.9f}}, {OVERHANGING, {0, 0.6f}}, {OVERHANGING, {0, 0, 0, 0.9f}}});
    Objects objects;
    ASSERT_TRUE(objects_list(&found.view, names.data(), &arena, &objects, &err));
    testing::internal::CaptureStdout();
    objects_print(stdout, &objects, false, 200, 100);
    EXPECT_EQ(testing::internal::GetCapturedStdout(), "bee: 60%\ncow: 50%\nant: 30%\nbee: 40%\n");
}

TEST_F(ResultFiles, FramesEscapeTextAndHaveNoInfinity)
{
    Object object = {{{0.5f, 0.5f, INFINITY, 1}, 0, 0.5f, 0}, "12\" pizza", true};
    Objects objects = {&object, 1};
    FrameFile frames;
    ASSERT_TRUE(frames_open(&frames, folder.path("out.json").c_str(), &err)) << err.message;
    frames_add(&frames, {1, "a\\b\té.jpg", 200, 100, 0}, &objects);
    ASSERT_TRUE(frames_commit(&frames, &err)) << err.message;
    std::string text = folder.read("out.json");
    EXPECT_TRUE(contains(text, R"("filename":"a\\b\u0009é.jpg")"));
    EXPECT_TRUE(contains(text, R"("name":"12\" pizza")"));
    EXPECT_TRUE(contains(text, R"("width":null)"));
}
