// What a cfg means, and what its author is told. cfg_section_test.cpp has the grammar.
#include "data/anchor_coverage.h"
#include "heads/anchor/yolo.h"
#include "network_fixture.h"
#include "text_forms.h"
#include "train/autobatch.h"

namespace
{

using Cfg = NetworkFixture;

std::string repeated(const std::string &text, int times)
{
    return with_line_ends(std::string(times, '\n'), text);
}

TEST_F(Cfg, ASoundOneIsReadInSilence)
{
    EXPECT_EQ(remarks({}), "");
    EXPECT_EQ(std::tuple(net.layer_count, net.head_count, net.classes), std::tuple(9, 2, 2));
    Shape joined = net.layers[6].out;
    EXPECT_EQ(std::tuple(joined.w, joined.h, joined.c), std::tuple(16, 12, 8));
}

TEST_F(Cfg, ParametersAreNamedAndKnowWhetherTheyDependOnTheClasses)
{
    ASSERT_TRUE(read());
    std::string names;
    for (const Param *p = net.layout.params; p < net.layout.params + net.layout.count; p++)
        names += p->name + std::string(class_filters(&net, p) ? "* " : " ");
    EXPECT_EQ(names, "0.bn.bias 0.bn.weight 0.bn.running_mean 0.bn.running_var 0.conv.weight 2.bias* 2.weight* "
                     "7.bias* 7.weight* ");
}

TEST_F(Cfg, FiltersThatDoNotFitTheClassesAreNamedForEveryHead)
{
    for (bool training : {TRAINING, DETECTING})
        EXPECT_EQ(errors({{"filters=14", "filters=255"}, {"filters=14", "filters=21"}}, training),
                  "a.cfg:22: filters=255: the [yolo] after it needs 2 masks x (2 classes + 5) = 14; `classes` is from "
                  "line 28\n"
                  "a.cfg:36: filters=21: the [yolo] after it needs 2 masks x (2 classes + 5) = 14; `classes` is from "
                  "line 42");
    EXPECT_TRUE(contains(errors({{"[yolo]\nmask=2,3", "[region]"}}),
                         "[region] after it needs 4 anchors x (2 classes + 5) = 28"));
    EXPECT_TRUE(contains(errors({{"filters=14\nactivation=linear", "filters=9\n[dropout]"}}),
                         "a.cfg:24: [yolo]: gets 9 channels, but needs 2 masks x (2 classes + 5) = 14"));
    EXPECT_TRUE(contains(errors({{"classes=2\n", ""}}), "(20 classes + 5) = 50; `classes` is from the default"));
}

TEST_F(Cfg, HeadsMustAgreeOnTheClasses)
{
    EXPECT_EQ(errors({{"filters=14 ", "filters=16"}, {"classes=2 ", "classes=3"}}),
              "a.cfg:42: classes=3: 3 classes here, but 2 in the head before (line 28); all heads need the same");
}

TEST_F(Cfg, ASizeThatDoesNotSuitGetsTheNearestTwo)
{
    EXPECT_EQ(
        errors({{"width=64", "width=500"}}),
        "a.cfg:4: width=500: this network needs a multiple of 16, such as 496 or 512\n"
        "  a.cfg:33: layer 6 [route]: joins layer 5 (128 x 12 x 4) and layer 0 (125 x 12 x 4), which differ in size");
    EXPECT_EQ(remarks({{"width=64", "width=62"}}), "");
    std::string only_height = errors({{"width=64", "width=62"}, {"height=48", "height=50"}});
    EXPECT_TRUE(contains(only_height, "a.cfg:5: height=50: this network needs a multiple of 16, such as 48 or 64"));
    EXPECT_FALSE(contains(only_height, "width"));
    EXPECT_TRUE(contains(errors({{"stride=4", "stride=3"}}),
                         "width=64: this network needs a multiple of 12, such as 60 or 72"));
}

TEST_F(Cfg, TheTestBatchStopsOnlyTraining)
{
    EXPECT_EQ(errors({{"batch=8", "batch=1"}}),
              "a.cfg:2: batch=1: these are the test settings; use e.g. batch=64 to train");
    EXPECT_EQ(errors({{"batch=8", "#"}}), "a.cfg:1: [net]: needs `batch` to train, such as batch=64");
    for (const char *batch : {"batch=1", "batch=0", "batch=1000000", "#"})
        EXPECT_EQ(remarks({{"batch=8", batch}}, DETECTING), "");
}

TEST_F(Cfg, ARepeatedKeyGetsBothLinesAndStopsTheCommandsThatItSteers)
{
    EXPECT_TRUE(contains(errors({{"width=64", "width=64\nwidth=32"}}, DETECTING), "a.cfg:4: width=64: is set twice"));
    Changes two_rates = {{"0.01", "0.01\nlearning_rate=1"}};
    EXPECT_TRUE(contains(errors(two_rates), "a.cfg:7: learning_rate=0.01: is set twice"));
    EXPECT_TRUE(contains(remarks(two_rates, DETECTING), "(line 8 sets it again, but the first wins)"));
    EXPECT_EQ(net.settings.schedule.learning_rate, 0.01f);
    EXPECT_TRUE(contains(errors({{"batch=8", "batch=1\nbatch=64"}}), "(line 3 sets it again, but the first wins)"));
    EXPECT_TRUE(contains(errors({{"filters=14", "filters=255\nfilters=14"}}), "(line 23 sets it again"));
    EXPECT_TRUE(contains(errors({{"classes=2", "classes=80\nclasses=2"}}), "line 28, which wins over line 29"));
}

TEST_F(Cfg, SubdivisionsThatDoNotDivideTheBatchWarn)
{
    EXPECT_EQ(remarks({{"subdivisions=2", "subdivisions=16"}}),
              "warning: a.cfg:3: subdivisions=16: is larger than batch=8 (line 2); an update takes 8 images, in "
              "mini-batches of 1\n");
    EXPECT_EQ(settings_batch(&net.settings), 8);
    EXPECT_TRUE(contains(remarks({{"subdivisions=2", "subdivisions=3"}}), "an update takes 6 images"));
    EXPECT_EQ(settings_batch(&net.settings), 6);
}

TEST_F(Cfg, ItStartsWithNet)
{
    EXPECT_TRUE(contains(errors({{"[net]", "#[net]"}}), "a.cfg:2: \"batch=8\" stands before any section"));
    EXPECT_EQ(errors({{"[net]", "\n[nte]"}}), "a.cfg:2: [nte]: a cfg must start with [net]");
    EXPECT_EQ(errors({{"[maxpool]", "[net]"}}), "a.cfg:19: [net]: only the first section may be [net]");
    EXPECT_EQ(errors({}, DETECTING, "[net]\n"), "a.cfg:1: [net]: no layers follow it");
    EXPECT_EQ(errors({{"height=48", ""}}), "a.cfg:1: [net]: needs `height`, such as height=416");
}

TEST_F(Cfg, MasksNeedTheirAnchors)
{
    EXPECT_EQ(errors({{"mask=2,3", "mask=3,4"}}, DETECTING),
              "a.cfg:25: mask=3,4: there is no anchor 4: `anchors` (line 26) has 4 pairs, numbered from 0");
    EXPECT_TRUE(contains(errors({{"mask=2,3", "mask=-1,3"}}, DETECTING), "there is no anchor -1"));
    EXPECT_TRUE(contains(errors({{", 40,40", ""}}, DETECTING), "there is no anchor 3"));
    EXPECT_EQ(remarks({{"mask=2,3", "mask=1,3"}}), "");
}

TEST_F(Cfg, AnchorsComeInPairsAndCountMoreThanNum)
{
    EXPECT_EQ(errors({{"40,40", "40"}}),
              "a.cfg:26: anchors=2,2, 8,8, 20,20, 40: 7 values, but each anchor is a pair of "
              "width and height, and num=4 (line 27); is a comma missing?");
    EXPECT_TRUE(contains(errors({{"40,40", "40"}}, DETECTING), "7 values"));
    EXPECT_TRUE(contains(errors({{"8,8", "8,0"}}), "value 4 is 0"));
    EXPECT_EQ(remarks({{"num=4", "num=3"}}),
              "warning: a.cfg:27: num=3: `anchors` (line 26) has 4 pairs; using those\n");
    EXPECT_EQ(yolo_of(&net.layers[3])->anchors[3].w, 40);
}

TEST_F(Cfg, RoutesAndShortcutsNameEarlierLayersThatFit)
{
    for (std::string index : {"4", "61", "-5"})
        EXPECT_EQ(errors({{"layers=1", "layers=" + index}}),
                  "a.cfg:30: layers=" + index + ": " + index +
                      " is not a layer before this one, number 4; use 0 to 3, or -1 to -4");
    EXPECT_TRUE(contains(errors({{"[route]\nlayers=1", "[shortcut]\nfrom=9"}}), "a.cfg:30: from=9: 9 is not a layer"));
    EXPECT_TRUE(contains(errors({{"layers=1", ""}}), "a.cfg:29: [route]: needs `layers`"));
    EXPECT_EQ(errors({{"layers=-1,0", "layers=-1,1"}}),
              "a.cfg:33: layer 6 [route]: joins layer 5 (16 x 12 x 4) and layer 1 (4 x 3 x 4), which differ in size");
    EXPECT_TRUE(
        contains(errors({{"layers=1", "layers=1\ngroups=3"}}), "groups=3 does not divide the 4 channels of layer 1"));
}

TEST_F(Cfg, AMisspeltKeyOrValueStopsEveryCommand)
{
    const std::pair<Changes, const char *> slips[] = {
        {{{"learning_rate", "learning_rte"}},
         "a.cfg:7: learning_rte=0.01: unknown key in [net]; did you mean learning_rate?"},
        {{{"batch_normalize", "batch_normalise"}}, "did you mean batch_normalize?"},
        {{{"batch_normalize=", "batch_normalize "}}, "is neither [section] nor key=value"},
        {{{"batch_normalize=1", "batch_normalize=yes"}}, "this is a switch"},
        {{{"classes=2", "Classes=2"}}, "did you mean classes?"},
        {{{"mish", "Mish"}}, "did you mean mish?"},
        {{{"policy=steps", "policy=stpes"}}, "did you mean steps?"},
        {{{"num=4", "nms_kind=diou_nms"}}, "did you mean diounms?"},
        {{{"num=4", "iou_loss=CIoU"}}, "did you mean ciou?"},
        {{{"num=4", "scale_x_y=1,05"}}, "write 1.05"},
        {{{"num=4", "letter_box=1"}}, "it is a key of [net], at line 1"},
    };
    for (const auto &[changes, error] : slips)
        for (bool training : {TRAINING, DETECTING}) EXPECT_TRUE(contains(errors(changes, training), error));
}

TEST_F(Cfg, AMisplacedTrainingKeyOrAForeignOneStopsOnlyTraining)
{
    for (const char *key : {"flip=0", "author=kim"}) {
        EXPECT_TRUE(contains(errors({{"num=4", key}}), "unknown key in [yolo]"));
        EXPECT_TRUE(contains(remarks({{"num=4", key}}, DETECTING), "unknown key in [yolo], so it has no effect"));
    }
}

TEST_F(Cfg, AMisspeltSectionGetsTheNearestAndAForeignOneItsName)
{
    for (bool training : {TRAINING, DETECTING}) {
        EXPECT_EQ(errors({{"[convolutional]", "[convolutonal]"}}, training),
                  "a.cfg:12: [convolutonal]: no such kind of layer; did you mean [convolutional]?");
        EXPECT_EQ(errors({{"[maxpool]", "[crnn]"}}, training), "a.cfg:19: [crnn]: this kind of layer is not supported");
    }
    EXPECT_TRUE(contains(errors({{"[yolo]", "[YOLO]"}}), "did you mean [yolo]?"));
    EXPECT_TRUE(contains(errors({{"[yolo]", "[yolo\u200e]"}}), "[yolo\\u200e]"));
}

TEST_F(Cfg, WhatIsNotSupportedStopsOrIsDisregardedAloud)
{
    EXPECT_EQ(errors({{"pad=1", "pad=1\nxnor=1"}}, DETECTING), "a.cfg:17: xnor=1: not supported");
    EXPECT_EQ(remarks({{"pad=1", "pad=1\nxnor=0\nlearning_rate=1"}}), "");
    EXPECT_TRUE(contains(remarks({{"batch=8", "batch=8\ncutmix=1"}}), "not supported; training goes on without it"));
    EXPECT_TRUE(contains(errors({{"batch=8", "batch=8\ntrack=1"}}), "a.cfg:3: track=1: not supported in training"));
    EXPECT_TRUE(contains(errors({{"pad=1", "pad=1\ncbn=1"}}), "a.cfg:17: cbn=1: not supported in training"));
    EXPECT_EQ(remarks({{"batch=8", "batch=8\ntrack=1"}}, DETECTING), "");
}

TEST_F(Cfg, TheAverageRunsFromHalfWayUntilAThousandBeforeTheEndOrWarns)
{
    EXPECT_EQ(remarks({{"max_batches=100", "max_batches=6000\nema_alpha=.5"}}), "");
    const Ema &a = net.settings.ema;
    EXPECT_TRUE(a.decay == 0.5f && a.first == 3000 && a.last == 5000);
    EXPECT_TRUE(contains(remarks({{"max_batches=100", "max_batches=2000\nema_alpha=.5"}}),
                         "a.cfg:9: ema_alpha=.5: has no effect"));
    EXPECT_EQ(a.decay, 0);
}

TEST_F(Cfg, KeysThatNeedAnotherSaySo)
{
    auto head = [&](const std::string &keys) { return errors({{"mask=2,3", "mask=2,3\n" + keys}}); };
    const std::string exact = "exact_loss=1\niou_loss=ciou\n";
    EXPECT_TRUE(contains(head("exact_loss=1"), "a.cfg:26: exact_loss=1: needs an `iou_loss`"));
    EXPECT_TRUE(contains(head("anchor_ratio=4"), "a.cfg:26: anchor_ratio=4: needs exact_loss=1"));
    EXPECT_TRUE(contains(head("adjacent_cells=1\nscale_x_y=2"), "a.cfg:26: adjacent_cells=1: needs exact_loss=1"));
    EXPECT_TRUE(contains(head(exact + "adjacent_cells=1"), "a.cfg:28: adjacent_cells=1: needs scale_x_y=2"));
    EXPECT_TRUE(contains(head(exact + "focal_loss=1"), "a.cfg:28: focal_loss=1: is not part of"));
    EXPECT_TRUE(contains(head(exact + "truth_thresh=.9"), "a.cfg:28: truth_thresh=.9: is not part of"));
    EXPECT_TRUE(contains(errors({{"[yolo]", "[route]\nlayers=-1\n[yolo]\nobjectness_prior=.01"}}),
                         "a.cfg:27: objectness_prior=.01: needs a [convolutional]"));
    EXPECT_TRUE(contains(errors({{"batch=8", "batch=8\nema_final=1"}}), "a.cfg:3: ema_final=1: needs `ema_alpha`"));
    EXPECT_TRUE(contains(remarks({{"batch=8", "batch=8\nmosaic_share=1"}}), "no effect without mosaic=1"));
}

TEST_F(Cfg, ThePriorSetsTheFirstObjectnessBiasesOfItsOwnHeadAndNothingElse)
{
    auto first_params = [&](const Changes &changes) {
        EXPECT_TRUE(read(changes) && network_init_params(&net, 1, &err)) << err.message;
        return std::vector<float>(net.params, net.params + net.layout.size);
    };
    std::vector<float> expected = first_params({}),
                       result = first_params({{"mask=2,3", "mask=2,3\nobjectness_prior=.01"}});
    const Param *biases = net.layout.params;
    while (biases->layer != 2) biases++;
    for (int filter : {4, 11}) {
        EXPECT_NEAR(result[biases->offset + filter], -4.59512, 1e-5);
        result[biases->offset + filter] = 0;
    }
    EXPECT_EQ(result, expected);
}

TEST_F(Cfg, DecimalCommasStopTraining)
{
    EXPECT_EQ(errors({{"0.01", "0,001"}}), "a.cfg:7: learning_rate=0,001: \"0,001\" is not a number; write 0.001");
    EXPECT_TRUE(contains(remarks({{"0.01", "0,001"}}, DETECTING), "which only training needs"));
    EXPECT_TRUE(contains(errors({{".1,.1", "0,1,0,1"}}), "write decimals with a point"));
    EXPECT_TRUE(contains(errors({{"max_batches=100", "max_batches=6,000"}}), "\"6,000\" is not a whole number"));
    EXPECT_EQ(err.count, 1);
}

TEST_F(Cfg, CommentsAfterValuesChangeNothing)
{
    EXPECT_EQ(remarks({{"filters=14", "filters=14 #255"}, {"mask=2,3", "mask=2,3 # 4,5"}, {"mish", "mish#leaky"}}), "");
    EXPECT_EQ(net.layers[2].out.c, 14);
    EXPECT_EQ(net.layers[3].head->anchors, 2);
}

TEST_F(Cfg, StepsNeedScalesAndTimeToHappen)
{
    EXPECT_EQ(errors({{".1,.1", ".1"}}), "a.cfg:11: scales=.1: 1 scale for 2 steps (line 10); give one for each");
    EXPECT_TRUE(contains(errors({{"scales=.1,.1", ""}}), "0 scales for 2 steps (line 10)"));
    EXPECT_TRUE(contains(errors({{".1,.1", ".1,-1"}}), "cannot be negative"));
    EXPECT_EQ(remarks({{".1,.1", ".1"}}, DETECTING), "");
    EXPECT_TRUE(contains(
        remarks({{"80,90", "400,450"}}),
        "a.cfg:10: steps=400,450: the steps from 400 on lie beyond max_batches=100 (line 8) and never happen"));
    EXPECT_TRUE(contains(remarks({{"80,90", "90,80"}}), "rising order"));
    EXPECT_TRUE(contains(remarks({{"policy=steps", ""}}), "has no effect without policy=steps"));
    EXPECT_EQ(remarks({{"80,90", "-1,90"}}), "");
}

TEST_F(Cfg, SettingsThatLearnNothingWarnOnlyInTraining)
{
    const std::pair<Changes, const char *> slips[] = {
        {{{"0.01", "0"}}, "a.cfg:7: learning_rate=0: no weight will change"},
        {{{"policy", "burn_in=101\npolicy"}}, "a.cfg:9: burn_in=101: lies beyond max_batches=100 (line 8)"},
    };
    for (const auto &[changes, warning] : slips) {
        EXPECT_TRUE(contains(remarks(changes), warning));
        EXPECT_EQ(remarks(changes, DETECTING), "");
    }
}

TEST_F(Cfg, HeadsThatCannotLearnStopOnlyTraining)
{
    const std::pair<Changes, const char *> slips[] = {
        {{{"anchors=", "#"}}, "a.cfg:24: [yolo]: has no `anchors`"},
        {{{"2,2, 8,8, 20,20, 40,40", ".1,.1,.2,.2,.4,.4,.9,.9"}}, "all are under one pixel"},
        {{{"activation=linear", ""}},
         "a.cfg:21: [convolutional]: the [yolo] after it, with new_coords=0, expects activation=linear"},
        {{{"mask=2,3", "mask=2,3\nnew_coords=1"}},
         "a.cfg:23: activation=linear: the [yolo] after it, with new_coords=1, expects activation=logistic"},
    };
    for (const auto &[changes, error] : slips) {
        EXPECT_TRUE(contains(errors(changes), error));
        EXPECT_EQ(remarks(changes, DETECTING), "");
    }
}

TEST_F(Cfg, AbsurdValuesGetTheirRange)
{
    EXPECT_EQ(errors({{"width=64", "width=65536"}}), "a.cfg:4: width=65536: out of range; use 1 to 32768");
    EXPECT_EQ(errors({{"width=64", "width=-64"}}), "a.cfg:4: width=-64: out of range; use 1 to 32768");
    EXPECT_EQ(errors({{"stride=4", "stride=0"}}), "a.cfg:15: stride=0: out of range; use 1 to 255");
    EXPECT_TRUE(contains(errors({{"filters=4", "filters=4294967300"}}), "out of range"));
    EXPECT_TRUE(contains(errors({{"[maxpool]", repeated("[upsample]\nstride=256\n", 4) + "[maxpool]"}}),
                         "sides go from 1 to 32768"));
    EXPECT_TRUE(contains(errors({{"[maxpool]", repeated("[route]\nlayers=-1,-1\n", 40) + "[maxpool]"}}),
                         "channels up to 1048576"));
    EXPECT_TRUE(contains(errors({{"[maxpool]", repeated("[conv]\nfilters=65536\n", 2) + "[maxpool]"}}),
                         "4294967296 weights; the limit"));
    EXPECT_TRUE(contains(
        errors({{"[maxpool]", repeated("[conv]\nfilters=32768\n", 4) + "[maxpool]"}, {"layers=1", "layers=5"}}),
        "a.cfg:21: layer 2 [convolutional]: its parameters take 4096 MiB and all layers' 12293 MiB, "
        "but the limit is 8191 MiB"));
}

TEST_F(Cfg, PlansOfAbsurdNetworksEndEarly)
{
    auto measure = [&](int images, Autobatch *autobatch) {
        MicroBatchSpec spec = {TYPE_F32, true, images, images, net.settings.width, net.settings.height, false};
        return autobatch_measure(&net, &spec, {BACKEND_CPU, 0, 2}, autobatch, &err);
    };
    Autobatch autobatch;
    ASSERT_TRUE(read({{"width=64", "width=32768"}, {"height=48", "height=32768"}}) && measure(64, &autobatch))
        << err.message;
    EXPECT_TRUE(autobatch.oversized);
    ASSERT_TRUE(
        read({{"[maxpool]", repeated("[route]\nlayers=-1,-1\n", 17) + "[maxpool]"}, {"layers=-1,0", "layers=-1"}}))
        << err.message;
    EXPECT_FALSE(measure(1, &autobatch));
    EXPECT_TRUE(contains(err.message, "layer 11 [route]: the routes cut a tensor into 2048 pieces; the limit is 1024"));
}

TEST_F(Cfg, AllErrorsComeInOneGoAndNoneFollowsFromAnother)
{
    std::string all = errors({{"batch=8", "batch=1"},
                              {"width=64", "width=0"},
                              {"0.01", "0,01"},
                              {".1,.1", ".1"},
                              {"mish", "mosh"},
                              {"[maxpool]", "[maxpol]"},
                              {"filters=14", "filters=255"},
                              {"layers=1", "layers=7"},
                              {"mask=0,1", "mask=0,9"}});
    for (int line : {2, 4, 7, 11, 18, 19, 22, 30, 39})
        EXPECT_TRUE(contains(all, "a.cfg:" + std::to_string(line) + ": "));
    EXPECT_EQ(err.count, 9) << all;
    EXPECT_EQ(warnings, "");
}

TEST_F(Cfg, TheSameSlipInManySectionsIsToldOnce)
{
    Changes slips = {{"[maxpool]", repeated("[conv]\nfilters=4\nactivation=prelu\n", 30) + "[maxpool]"},
                     {"layers=1", "layers=31"}};
    EXPECT_TRUE(contains(errors(slips), "(likewise in 29 later sections)"));
    EXPECT_EQ(err.count, 1);
    EXPECT_EQ(errors({{"[maxpool]", "[gru]\n[gru]\n[maxpool]"}}),
              "a.cfg:19: [gru]: this kind of layer is not supported (likewise in 1 later section)");
}

TEST_F(Cfg, BoxesThatNoMaskTakesAreCounted)
{
    const GroundTruth gt_boxes[] = {
        {{.5f, .5f, .03f, .04f}, 0}, {{.2f, .2f, .04f, .04f}, 1}, {{.5f, .5f, .5f, .5f}, 0}};
    Sample sample = {"a.jpg", 1, 640, 480, gt_boxes, COUNT_OF(gt_boxes), 0};
    Dataset dataset = {"list.txt", &sample, 1, 1};
    auto told = [&](const Changes &changes) {
        EXPECT_EQ(remarks(changes), "");
        return capture_stderr([&] { check_anchor_coverage(&net, &dataset); });
    };
    EXPECT_EQ(told({}), "");
    EXPECT_EQ(told({{"mask=0,1", "mask=1,2"}}),
              "warning: a.cfg:39: mask=1,2: 2 of 3 boxes fit anchor 0 best, which is in no mask, so at their own size "
              "they are never trained; mask=0,1,2 would cover them, with filters=21 before it\n");
    EXPECT_EQ(told({{"mask=0,1", "mask=1,2\niou_thresh=0.02"}}), "");
}

}  // namespace
