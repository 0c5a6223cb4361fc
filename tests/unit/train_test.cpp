// What no command can stage: a device that fails in the middle of a run.
#include "train/train.h"

#include "files.h"

namespace
{

// The CPU, lost for good at a chosen run of a plan.
struct LostDevice : testing::Test {
    static inline int runs_left;
    static inline decltype(Device::run) real_run;

    TempFolder folder;
    WorkingFolder inside{folder.root};
    ResumePoint resume = {};
    Error err = {};

    bool train(int good_runs, bool map, const char *weights = nullptr)
    {
        folder.write("pictures/a.pgm", "P5\n8 8\n255\n" + std::string(64, 'x'));
        folder.write("pictures/a.txt", "0 .5 .5 .5 .5");
        folder.write("a.lst", "pictures/a.pgm");
        folder.write("a.data", "train=a.lst\nvalid=a.lst\nsavelast=70\n");
        folder.write("a.cfg", "[net]\nwidth=8\nheight=8\nchannels=1\nbatch=2\nmax_batches=120\n"
                              "[conv]\nfilters=6\nstride=4\nactivation=linear\n[yolo]\nclasses=1\nanchors=4,4\n");
        err = {};
        Device *device = cpu_open(1, &err);
        runs_left = good_runs;
        real_run = device->run;
        device->run = [](Device *d, const Plan *plan, Error *error) {
            return runs_left-- > 0 ? real_run(d, plan, error) : fail(error, "the device is lost");
        };
        StopFlag stop = {};
        TrainOptions options = {};
        options.data = "a.data", options.cfg = "a.cfg", options.weights = weights;
        options.seed_given = true, options.map = map, options.iou_thresh = 0.5f, options.stop = &stop;
        bool ok = false;
        testing::internal::CaptureStdout();
        capture_stderr([&] { ok = train_network(&options, device, &resume, &err); });
        testing::internal::GetCapturedStdout();
        device->close(device);
        return ok;
    }
};

TEST_F(LostDevice, TheErrorNamesTheIterationAndTheCheckpointThatResumes)
{
    ASSERT_TRUE(train(INT_MAX, false)) << err.message;
    std::string expected = folder.read("backup/a_final.weights");
    ASSERT_FALSE(train(90, false));
    EXPECT_STREQ(err.message, "the device is lost\ntraining stopped after iteration 90; the last good checkpoint is "
                              "backup/a_last.weights, of iteration 70");
    EXPECT_STREQ(resume.weights, "backup/a_last.weights");
    ASSERT_TRUE(train(50, false, "backup/a_last.weights")) << err.message;
    EXPECT_EQ(folder.read("backup/a_final.weights"), expected);
}

TEST_F(LostDevice, ALossDuringScoringCostsNoIteration)
{
    ASSERT_FALSE(train(100, true));
    EXPECT_TRUE(contains(err.message, "backup/a_last.weights, of iteration 100"));
}

}  // namespace
