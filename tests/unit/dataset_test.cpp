#include "data/paths.h"
#include "dataset_fixture.h"
#include "text_forms.h"

namespace
{

struct Lists : DatasetFixture {
    std::string paths() const
    {
        std::string out;
        for (int i = 0; i < dataset.count; i++) out += dataset.samples[i].path + std::string("|");
        return out;
    }
};

TEST_F(Lists, EverySavedFormReadsTheSameAndBlankLinesAreNoImages)
{
    add_sample("a");
    add_sample("b");
    for (const std::string &form : saved_forms("a.jpg\n\n \nb.jpg\n")) {
        ASSERT_TRUE(read_list(form)) << err.message;
        EXPECT_EQ(paths(), "a.jpg|b.jpg|");
        EXPECT_EQ(dataset.samples[1].line, 4);
        EXPECT_EQ(dataset.samples[1].w, 8);
        EXPECT_EQ(dataset.samples[1].h, 6);
        EXPECT_EQ(messages, "list.lst: 2 images, 4 boxes\n");
    }
}

TEST_F(Lists, ASpreadsheetsEmptyCellsChangeNothing)
{
    add_sample("a");
    add_sample("b, c");
    ASSERT_TRUE(read_list("a.jpg;\n;;\n\"b, c.jpg\",,\n")) << err.message;
    EXPECT_EQ(paths(), "a.jpg|b, c.jpg|");
}

TEST_F(Lists, AnEmptyListStops)
{
    EXPECT_FALSE(read_list("\n \n"));
    EXPECT_TRUE(contains(err.message, "a.data:1: train = list.lst: it is empty"));
}

TEST_F(Lists, AMissingListShowsTheHint)
{
    EXPECT_FALSE(read_data("train = voc/train.txt\nhint = run scripts/get_voc.sh\n"));
    EXPECT_TRUE(contains(err.message, "hint: run scripts/get_voc.sh"));
}

TEST_F(Lists, PathsMayHoldAnyCharacter)
{
    add_sample("My Drive/[é] #1 (猫) %s");
    ASSERT_TRUE(read_list("My Drive/[é] #1 (猫) %s.jpg\n\"My Drive/[é] #1 (猫) %s.jpg\"\n")) << err.message;
    EXPECT_EQ(paths(), "My Drive/[é] #1 (猫) %s.jpg|My Drive/[é] #1 (猫) %s.jpg|");
}

TEST_F(Lists, RepeatedLinesStayWithAWarning)
{
    add_sample("set/a");
    add_sample("set/b");
    ASSERT_TRUE(read_list("set/a.jpg\nset/b.jpg\nset\\a.jpg\n")) << err.message;
    EXPECT_EQ(paths(), "set/a.jpg|set/b.jpg|set/a.jpg|");
    EXPECT_TRUE(
        contains(messages, "listed again (1); they count once for each line\n  list.lst:3: set/a.jpg, as on line 1\n"));
    ASSERT_TRUE(read_list("set/a.jpg\n./set//a.jpg\n")) << err.message;
    EXPECT_TRUE(contains(messages, "list.lst:2: ./set//a.jpg, as on line 1\n"));
}

TEST_F(Lists, ImagesThatShareALabelFileStop)
{
    add_sample("set/a");
    add_sample("set/a.k");
    add_image("set/a.png");
    EXPECT_FALSE(read_data("train = set\n"));
    EXPECT_TRUE(contains(err.message, "they share one label file, so rename or remove"));
    EXPECT_TRUE(contains(err.message, "set/a.jpg and set/a.png"));
    rules.skip_bad = true;
    ASSERT_TRUE(read_data("train = set\n")) << err.message;
    EXPECT_EQ(paths(), "set/a.k.jpg|");
}

TEST_F(Lists, BackslashesAreTriedAsWrittenThenAsSlashes)
{
    for (const char *stem : {"data/obj/1", "odd\\2", "odd/2"}) add_sample(stem);
    ASSERT_TRUE(read_list("data\\obj\\1.jpg\nodd\\2.jpg\n"));
    EXPECT_EQ(paths(), "data/obj/1.jpg|odd\\2.jpg|");
    EXPECT_EQ(messages, "list.lst: 2 images, 4 boxes\n");
}

TEST_F(Lists, MissingImagesStop)
{
    add_sample("a");
    EXPECT_FALSE(read_list("a.jpg\nb.jpg\nc.jpg\nd.jpg\ne.jpg\n"));
    EXPECT_TRUE(contains(err.message, "list.lst: listed images that do not exist (4)"));
    EXPECT_TRUE(contains(err.message, "working folder than " + folder.root + "\n"));
    EXPECT_TRUE(contains(err.message, "list.lst:2: tried " + folder.path("b.jpg")));
    EXPECT_TRUE(contains(err.message, "and 1 more"));
    EXPECT_TRUE(contains(err.message, "errors in 4 of 5 images; -skip_bad"));
}

TEST_F(Lists, ImagesRelativeToTheListAreUsedWithAWarning)
{
    for (const char *stem : {"set/a", "set/b", "b"}) add_sample(stem);
    folder.write("set/list.lst", "a.jpg\nb.jpg\n");
    ASSERT_TRUE(read_data("train = set/list.lst\n"));
    EXPECT_EQ(paths(), "set/a.jpg|b.jpg|");
    EXPECT_TRUE(contains(messages, "(1); those relative to the list are used\n  set/list.lst:1: set/a.jpg"));
}

TEST_F(Lists, AFolderGivesItsImagesInOrder)
{
    for (const char *stem : {"set/b", "set/a", "set/more/c", "set/._a", "set/.cache/d"}) add_sample(stem);
    ASSERT_TRUE(read_data("train = set/\n")) << err.message;
    EXPECT_EQ(paths(), "set/a.jpg|set/b.jpg|set/more/c.jpg|");
}

TEST_F(Lists, TheLabelPathReplacesTheLastExtension)
{
    EXPECT_STREQ(label_path("IMG_1.JPG", &arena, &err), "IMG_1.txt");
    EXPECT_STREQ(label_path("a.jpg/b.jpg.rf.Jpeg", &arena, &err), "a.jpg/b.jpg.rf.txt");
    EXPECT_STREQ(label_path("a.b/c", &arena, &err), "a.b/c.txt");
}

TEST_F(Lists, LabelsAreFoundInEachUsualLayout)
{
    const char *layouts[][2] = {
        {"images/train/a.jpg", "labels/train/a.txt"},
        {"voc/JPEGImages/b.jpg", "voc/labels/b.txt"},
        {"JPEGImages/c.jpg", "labels/c.txt"},
        {"coco/images/val2017/d.jpg", "coco/labels/val2017/d.txt"},
        {"images/set/images/e.jpg", "images/set/labels/e.txt"},
        {"set/Images/h.jpg", "set/Labels/h.txt"},
        {"other/images/train/i.jpg", "other/Labels/train/i.txt"},
        {"images/f.jpg", "images/f.txt"},
        {"voc/JPEGImages/g.jpg", "voc/JPEGImages/g.txt"},
    };
    for (auto [image, labels] : layouts) {
        add_image(image);
        folder.write(labels, BOTH_CLASSES);
        EXPECT_TRUE(read_list(image)) << err.message;
        EXPECT_EQ(messages, "list.lst: 1 image, 2 boxes\n");
        EXPECT_STREQ(label_path(image, &arena, &err), labels);
    }
    EXPECT_STREQ(label_path("voc/JPEGImages/new.jpg", &arena, &err), "voc/labels/new.txt");
    EXPECT_STREQ(label_path("images/test/new.jpg", &arena, &err), "labels/test/new.txt");
    EXPECT_STREQ(label_path("fresh/images/new.jpg", &arena, &err), "fresh/images/new.txt");
    EXPECT_STREQ(label_path("fresh/JPEGImages/new.jpg", &arena, &err), "fresh/JPEGImages/new.txt");
}

TEST_F(Lists, TwoLabelFilesStopIfTheyDiffer)
{
    add_sample("images/a");
    folder.write("labels/a.txt", "0 .5 .5 .25 .125003\r\n1 .250 .750 .500 .500\r\n");
    ASSERT_TRUE(read_list("images/a.jpg"));
    EXPECT_FALSE(contains(messages, "warning"));
    folder.write("labels/a.txt", "0 0.5 0.5 0.25 0.125\n");
    EXPECT_FALSE(read_list("images/a.jpg"));
    EXPECT_TRUE(contains(err.message, "differ (1); delete the one that is wrong\n  images/a.txt and labels/a.txt"));
}

TEST_F(Lists, AnImageWhoseLabelsLieUnreadIsNotBackground)
{
    const char *xml = "<annotation><object><name>cat</name></object></annotation>";
    const char *cases[][3] = {
        {"1/a.jpg", "1/a.jpg.txt", BOTH_CLASSES},
        {"2/a.jpg", "2/a.TXT", BOTH_CLASSES},
        {"3/IMG_1.JPG", "3/img_1.txt", BOTH_CLASSES},
        {"4/images/train/a.jpg", "4/labels/train/a.txt.txt", BOTH_CLASSES},
        {"5/images/train/a.jpg", "5/annotations/train/a.txt", BOTH_CLASSES},
        {"6/images/train/a.jpg", "6/labels/a.txt", BOTH_CLASSES},
        {"7/photos/a.jpg", "7/labels/a.txt", BOTH_CLASSES},
        {"8/train/a.jpg", "8/labels/train/a.txt", BOTH_CLASSES},
        {"9/a.jpg", "9/labels/a.txt", BOTH_CLASSES},
        {"10/a.jpg", "10/a.xml", xml},
        {"11/JPEGImages/a.jpg", "11/Annotations/a.xml", xml},
        {"12/a.jpg", "12/a.json", R"({"shapes": [{"label": "cat", "points": [[1, 2], [3, 4]]}]})"},
    };
    add_sample("good");
    for (auto [image, labels, text] : cases) {
        add_image(image);
        folder.write(labels, text);
        EXPECT_FALSE(read_list(std::string("good.jpg\n") + image)) << labels;
        EXPECT_TRUE(contains(err.message, std::string(image) + ": found " + folder.path(labels)));
    }
    rules.skip_bad = true;
    ASSERT_TRUE(read_list("good.jpg\n1/a.jpg\n"));
    EXPECT_EQ(paths(), "good.jpg|");
}

TEST_F(Lists, LinksHideNoLabels)
{
    add_sample("good");
    add_sample("set/a");
    std::filesystem::create_symlink("set/a.jpg", "link.jpg");
    EXPECT_FALSE(read_list("good.jpg\nlink.jpg\n"));
    EXPECT_TRUE(contains(err.message, "link.jpg: found " + folder.path("set/a.txt")));
    add_image("b.jpg");
    std::filesystem::create_symlink("gone.txt", "b.txt");
    EXPECT_FALSE(read_list("good.jpg\nb.jpg\n"));
    EXPECT_TRUE(contains(err.message, "b.txt: cannot open"));
}

TEST_F(Lists, FilesWithoutObjectsLeaveAnImageBackground)
{
    add_sample("good");
    add_image("a.jpg");
    folder.write("a.xml", "<annotation><size><width>8</width></size></annotation>");
    folder.write("a.json", R"({"shapes": [], "imagePath": "a.jpg"})");
    folder.write("a.jpg.json", R"({"title": "a.jpg", "geoData": {"latitude": 0.0}})");
    folder.write("a.jpg.txt", "An empty street.");
    folder.write("a.TXT", "");
    ASSERT_TRUE(read_list("good.jpg\na.jpg\n")) << err.message;
    EXPECT_EQ(paths(), "good.jpg|a.jpg|");
}

TEST_F(Lists, AllErrorsComeInOneGoAndSkipBadLeavesTheirImagesOut)
{
    add_sample("good");
    add_sample("class", "7 0.5 0.5 0.1 0.1\n");
    add_sample("binary", std::string("0\0", 2));
    folder.write("text.jpg", "not an image");
    std::string list = "gone.jpg\nclass.jpg\ngood.jpg\ntext.jpg\nbinary.jpg\n";
    const char *places[] = {"list.lst:1: tried", "class.txt:1:", "list.lst:4: text.jpg", "binary.txt:1: a NUL"};
    EXPECT_FALSE(read_list(list));
    for (const char *place : places) EXPECT_TRUE(contains(err.message, place));

    rules.skip_bad = true;
    ASSERT_TRUE(read_list(list));
    EXPECT_EQ(paths(), "good.jpg|");
    for (const char *place : places) EXPECT_TRUE(contains(messages, place));
    EXPECT_TRUE(contains(messages, "left out 4 of 5 images"));
    EXPECT_FALSE(read_list("gone.jpg\n"));
    EXPECT_TRUE(contains(err.message, "none of its images can be used"));
}

TEST_F(Lists, LabelsAreNotReadUnlessWanted)
{
    add_sample("a", "nonsense");
    rules.labelled = false;
    EXPECT_TRUE(read_list("a.jpg"));
    EXPECT_EQ(messages, "list.lst: 1 image\n");
}

TEST_F(Lists, MessagesDoNotDependOnTheThreads)
{
    add_sample("a");
    std::string list;
    for (int line = 1; line <= 500; line++) list += line % 11 ? "a.jpg\n" : "gone.jpg\n";
    EXPECT_FALSE(read_list(list));
    std::string with_three = err.message;
    pool_close(pool);
    pool = pool_open(1, &err);
    EXPECT_FALSE(read_list(list));
    EXPECT_EQ(err.message, with_three);
    for (const char *part : {"(45)", "list.lst:11:", "list.lst:22:", "list.lst:33:", "and 42 more"})
        EXPECT_TRUE(contains(with_three, part));
}

TEST_F(Lists, DifficultBoxesStayParallelAndNeedNoImages)
{
    add_sample("a");
    folder.write("set/labels/difficult_a.txt", "1 0.5 0.5 0.25 0.25\n");
    folder.write("set/hard.lst", "JPEGImages/difficult_gone.jpg\nJPEGImages/difficult_a.jpg\n");
    folder.write("list.lst", "gone.jpg\na.jpg\n");
    rules.skip_bad = true;
    ASSERT_TRUE(read_data("train = list.lst\ndifficult = set/hard.lst\n"));
    Dataset difficult;
    ASSERT_TRUE(dataset_read_difficult(&data, &dataset, &rules, pool, &arena, &difficult, &err)) << err.message;
    ASSERT_EQ(difficult.count, 1);
    EXPECT_EQ(boxes(difficult.samples[0]), "1 0.5 0.5 0.25 0.25|");

    folder.write("set/hard.lst", "JPEGImages/difficult_a.jpg\n");
    EXPECT_FALSE(dataset_read_difficult(&data, &dataset, &rules, pool, &arena, &difficult, &err));
    EXPECT_TRUE(contains(err.message, "a.data:2: difficult = set/hard.lst: it lists 1, but list.lst lists 2"));
}

TEST_F(Lists, RealSetsLoadFromTheirOwnFolderAndFromAnother)
{
    if (shared.empty()) GTEST_SKIP() << "needs the shared folder";
    struct {
        std::string name;
        const char *summary;
    } sets[] = {{"bccd", "valid.txt: 72 images"},
                {"aquarium", "valid.txt: 190 images"},
                {"coco50", "valid.txt: 50 images, 282 boxes"}};
    for (const auto &set : sets) {
        std::string home = shared + "/data/" + set.name;
        for (const std::string &start : {home, folder.root}) {
            WorkingFolder working(start);
            ASSERT_TRUE(datafile_read((home + "/" + set.name + ".data").c_str(), &arena, &data, &err));
            rules.classes.count = data.classes;
            const char **real_names;
            ASSERT_TRUE(names_read(&data, rules.classes, &arena, &real_names, &err));
            rules.names = real_names;
            messages = capture_stderr([&] {
                if (data.train.value) dataset_read(&data, "train", data.train, &rules, pool, &arena, &dataset, &err);
                dataset_read(&data, "valid", data.valid, &rules, pool, &arena, &dataset, &err);
            });
            EXPECT_STREQ(err.message, "");
            EXPECT_TRUE(contains(messages, set.summary));
        }
    }
}

}  // namespace
