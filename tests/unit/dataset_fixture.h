// A small data set of cats and dogs in a temporary working folder.
#pragma once

#include "data/dataset.h"
#include "files.h"

struct DatasetFixture : testing::Test {
    static constexpr const char *BOTH_CLASSES = "0 0.5 0.5 0.25 0.125\n1 0.25 0.75 0.5 0.5\n";

    std::string shared = shared_folder();
    TempFolder folder;
    WorkingFolder inside{folder.root};
    Arena arena = {};
    Error err = {};
    Pool *pool = pool_open(3, &err);
    const char *names[2] = {"cat", "dog"};
    DatasetRules rules = {{2, "a.cfg", 9}, names, true, false};
    DataFile data = {};
    Dataset dataset = {};
    std::string messages;

    ~DatasetFixture() override
    {
        pool_close(pool);
        arena_free(&arena);
    }

    // 8 x 6 pixels, whatever the name says.
    void add_image(const std::string &name)
    {
        folder.write(name, "P5\n8 6\n255\n" + std::string(48, 'x'));
    }

    void add_sample(const std::string &stem, const std::string &labels = BOTH_CLASSES)
    {
        add_image(stem + ".jpg");
        folder.write(stem + ".txt", labels);
    }

    bool read_data(const std::string &text)
    {
        folder.write("a.data", text);
        err = {};
        bool ok = false;
        messages = capture_stderr([&] {
            ok = datafile_read("a.data", &arena, &data, &err) &&
                 dataset_read(&data, "train", data.train, &rules, pool, &arena, &dataset, &err);
        });
        EXPECT_EQ(ok, !failed(&err));
        return ok;
    }

    bool read_list(const std::string &text)
    {
        folder.write("list.lst", text);
        return read_data("train = list.lst\n");
    }

    // "class x y w h|" for each box of a sample.
    static std::string boxes(const Sample &sample)
    {
        std::ostringstream out;
        for (const GroundTruth *t = sample.gt_boxes; t != sample.gt_boxes + sample.gt_count; t++)
            out << t->class_id << ' ' << t->box.x << ' ' << t->box.y << ' ' << t->box.w << ' ' << t->box.h << '|';
        return out.str();
    }
};
