#include "base/cfg_section.h"

#include "files.h"
#include "text_forms.h"

namespace
{

struct CfgGrammar : testing::Test {
    TempFolder folder;
    Arena arena = {};
    Error err = {};
    Section *s = nullptr;
    int count = 0;
    std::string warnings;

    ~CfgGrammar() override
    {
        arena_free(&arena);
    }

    bool read(const std::string &text, bool strict = true)
    {
        WorkingFolder inside(folder.root);
        folder.write("a.cfg", text);
        err = {};
        warnings = capture_stderr([&] { sections_read("a.cfg", strict, &arena, &s, &count, &err); });
        return !failed(&err);
    }

    std::vector<int> ints(const char *key)
    {
        int *values;
        int length = section_ints(s, key, &values);
        return {values, values + length};
    }
};

TEST_F(CfgGrammar, EverySavedFormReadsTheSame)
{
    for (const std::string &form : saved_forms("# top\n[net]\n width = 416\n\n;x=1\n[ yolo ]\nloss=ciou\nx=.5\n")) {
        ASSERT_TRUE(read(form)) << err.message;
        ASSERT_EQ(count, 2);
        EXPECT_STREQ(s[1].name, "yolo");
        EXPECT_EQ(section_int(&s[0], "width", 0, 1, 1000), 416);
        EXPECT_FALSE(section_has(&s[0], "x"));
        EXPECT_STREQ(section_text(&s[1], "loss", "mse"), "ciou");
        EXPECT_EQ(section_float(&s[1], "x", 0, 0, 1), 0.5f);
        EXPECT_EQ(section_line(&s[1], "x"), 8);
        EXPECT_EQ(section_line(&s[1], "absent"), 6);
        EXPECT_EQ(warnings + err.message, "");
    }
}

TEST_F(CfgGrammar, QuotesAndOddSpacesChangeNothing)
{
    ASSERT_TRUE(read("[yolo]\u200b\n\u00a0\nnum\u00a0=\u00a02\nmask = \"0,\u30001\" # old\n")) << err.message;
    EXPECT_EQ(section_int(s, "num", 1, 1, 9), 2);
    EXPECT_EQ(ints("mask"), (std::vector{0, 1}));
    EXPECT_EQ(warnings + err.message, "");
}

TEST_F(CfgGrammar, TrailingCommentsChangeNothing)
{
    ASSERT_TRUE(read("[yolo] # head\nfilters=21 #255\nmask=0, 1,2 # old: 3,4\nsize=3#1\nname=leaky ; relu\nl=-1,\n"));
    EXPECT_EQ(section_int(s, "filters", 1, 1, 999), 21);
    EXPECT_EQ(ints("mask"), (std::vector{0, 1, 2}));
    EXPECT_EQ(section_int(s, "size", 1, 1, 9), 3);
    EXPECT_STREQ(section_text(s, "name", ""), "leaky");
    EXPECT_EQ(ints("l"), std::vector{-1});
    EXPECT_EQ(ints("absent").size(), 0u);
    EXPECT_STREQ(err.message, "");
}

TEST_F(CfgGrammar, AKeyWithTwoValuesStopsUnlessItOnlySteersTraining)
{
    ASSERT_TRUE(read("[net]\nbatch=1\nwidth=8\nbatch=64\nwidth = 8\nheight=8\nheight=9\n", false));
    section_mark_training_keys(s, "batches batch line_height");
    EXPECT_EQ(section_int(s, "batch", 0, 1, 99), 1);
    section_ignore(s, "width height");
    EXPECT_EQ(capture_stderr([&] { section_check_keys(s); }),
              "warning: a.cfg:2: batch=1: is set twice; remove one of the two lines (line 4 sets it again, but the "
              "first wins)\n");
    EXPECT_STREQ(
        err.message,
        "a.cfg:6: height=8: is set twice; remove one of the two lines (line 7 sets it again, but the first wins)");
}

TEST_F(CfgGrammar, AnErrorWithoutItsKeyNamesTheSection)
{
    ASSERT_TRUE(read("\n[route]\n"));
    section_fail(s, "layers", "layers is missing");
    section_fail(s, nullptr, "no input");
    EXPECT_STREQ(err.message, "a.cfg:2: [route]: layers is missing\na.cfg:2: [route]: no input");
}

TEST_F(CfgGrammar, AKeyBeforeAnySectionStops)
{
    EXPECT_FALSE(read("#[net]\nbatch=64\nwidth=8\n[conv]\n", false));
    EXPECT_STREQ(err.message, "a.cfg:2: \"batch=64\" stands before any section; a cfg starts with [net]");
    EXPECT_FALSE(read("# nothing\n"));
    EXPECT_TRUE(contains(err.message, "a.cfg: no sections"));
}

TEST_F(CfgGrammar, MalformedLinesAreNamed)
{
    EXPECT_FALSE(read("[net]\n[conv\n", false));
    EXPECT_TRUE(contains(err.message, "a.cfg:2: \"[conv\""));
    EXPECT_FALSE(read("[net]\nbatch 64\n=3\n"));
    EXPECT_TRUE(contains(err.message, "a.cfg:2: \"batch 64\" is neither"));
    EXPECT_TRUE(contains(err.message, "a.cfg:3: \"=3\" is neither"));
    EXPECT_FALSE(read("[net]\nTesting\n", false));
    EXPECT_TRUE(contains(err.message, "a.cfg:2: \"Testing\" is neither"));
}

TEST_F(CfgGrammar, ANearMissStopsEveryCommandAndAnyOtherUnknownKeyTraining)
{
    for (bool strict : {false, true}) {
        ASSERT_TRUE(read("[net]\nlearning_rte=0.1\nangle=0\nwidht=3\nwidth=8\nzebra=1\n", strict));
        section_ignore(s, "learning_rate_min learning_rate width seen angle");
        warnings = capture_stderr([&] { section_check_keys(s); });
        EXPECT_TRUE(
            contains(err.message, "a.cfg:2: learning_rte=0.1: unknown key in [net]; did you mean learning_rate?"));
        EXPECT_TRUE(contains(err.message, "a.cfg:4: widht=3: unknown key in [net]; did you mean width?"));
        EXPECT_TRUE(contains(strict ? err.message : warnings, "a.cfg:6: zebra=1: unknown key in [net]"));
        EXPECT_EQ(err.count, 2 + strict);
    }
}

TEST_F(CfgGrammar, AnUnknownKeyIsReportedOncePerKindOfSection)
{
    ASSERT_TRUE(read("[conv]\nodd=1\n[conv]\nodd=2\n[yolo]\nodd=1\n[conv]\nodd=1\n"));
    for (int i = 0; i < count; i++) section_check_keys(&s[i]);
    EXPECT_STREQ(err.message,
                 "a.cfg:2: odd=1: unknown key in [conv], here and in 2 more; remove it, or start the line with #\n"
                 "a.cfg:6: odd=1: unknown key in [yolo]; remove it, or start the line with #");
}

TEST_F(CfgGrammar, TheChecksumFollowsTheValuesAndNotTheirSpelling)
{
    const char *names[] = {"mse", "ciou"};
    auto checksum = [&](const std::string &keys) {
        EXPECT_TRUE(read("[yolo]\n" + keys));
        section_float(s, "a", 1, 0, 9);
        section_float(s, "b", 1, 0, 9);
        section_choice(s, "loss", names, 2, 0);
        ints("mask");
        return section_checksum(s);
    };
    uint32_t sum = checksum("a=.5\nmask=0,1\n");
    EXPECT_EQ(checksum("mask = 0, 1\nloss=mse\nb=1\na=0.50\n"), sum);
    for (const char *other :
         {"b=.5\nmask=0,1\n", "a=.6\nmask=0,1\n", "a=.5\nmask=1,0\n", "a=.5\nmask=0,1\nloss=ciou\n"})
        EXPECT_NE(checksum(other), sum) << other;
}

TEST_F(CfgGrammar, AValueReadInPartStopsTraining)
{
    ASSERT_TRUE(read("[net]\nrate=0,001\nbatches=5e5\nsteps=400;450\nmask=0 1\nwidth=\u22124\nl=1,,2\nempty=\n"));
    EXPECT_EQ(section_float(s, "rate", 1, 0, 1), 1);
    EXPECT_EQ(section_int(s, "batches", 7, 0, 999999), 7);
    EXPECT_EQ(section_int(s, "width", 7, 0, 9), 7);
    for (const char *key : {"steps", "mask", "l", "empty"}) EXPECT_EQ(ints(key).size(), 0u) << key;
    EXPECT_EQ(err.count, 7);
    EXPECT_TRUE(contains(err.message, "a.cfg:2: rate=0,001: \"0,001\" is not a number; write 0.001"));
    EXPECT_TRUE(contains(err.message, "write 500000"));
    EXPECT_TRUE(contains(err.message, "a list is separated by commas"));
    EXPECT_TRUE(contains(err.message, "width=\\u22124"));
}

TEST_F(CfgGrammar, OtherCommandsPassOverSuchValuesOnlyInTrainingKeys)
{
    ASSERT_TRUE(read("[net]\nrate=0,001\nsize=1.5\nanchors=1,61,45  61,2\nletter_box=true\n", false));
    section_mark_training_keys(s, "rate");
    warnings = capture_stderr([&] {
        section_float(s, "rate", 1, 0, 1);
        section_int(s, "size", 7, 0, 9);
        ints("anchors");
        section_flag(s, "letter_box", false);
    });
    EXPECT_EQ(warnings,
              "warning: a.cfg:2: rate=0,001: \"0,001\" is not a number, which only training needs; write 0.001\n");
    EXPECT_EQ(err.count, 3);
}

TEST_F(CfgGrammar, AWholeNumberMayHaveAPoint)
{
    ASSERT_TRUE(read("[net]\nbatch=64.0\nflip=2\n"));
    EXPECT_EQ(section_int(s, "batch", 1, 1, 99), 64);
    EXPECT_TRUE(section_flag(s, "flip", false));
    EXPECT_STREQ(err.message, "");
}

TEST_F(CfgGrammar, AMarkBetweenThousandsStopsTraining)
{
    ASSERT_TRUE(read("[net]\na=6.000\nb=6,000\n"));
    for (const char *key : {"a", "b"}) {
        err = {};
        EXPECT_EQ(section_int(s, key, 7, 1, 9999), 7);
        EXPECT_TRUE(contains(err.message, "with no mark between thousands"));
    }
}

TEST_F(CfgGrammar, AValueOutOfRangeStopsEveryCommand)
{
    ASSERT_TRUE(read("[net]\nwidth=65536\nheight=-64\nstride=0\nn=99999999999999999999\np=1e60\nq=0.1\n", false));
    for (const char *key : {"width", "height"}) EXPECT_EQ(section_int(s, key, 7, 1, 16384), 7);
    for (const char *key : {"stride", "n"}) EXPECT_EQ(section_int(s, key, 7, 1, INT32_MAX), 7);
    EXPECT_EQ(section_float(s, "p", 0.5f, 0, 1), 0.5f);
    EXPECT_EQ(section_float(s, "q", 0.5f, 0.1f, 0.1f), 0.1f);
    EXPECT_EQ(err.count, 5);
    EXPECT_TRUE(contains(err.message, "a.cfg:2: width=65536: out of range; use 1 to 16384"));
    EXPECT_TRUE(contains(err.message, "a.cfg:4: stride=0: out of range; use 1 or more"));
    EXPECT_TRUE(contains(err.message, "a.cfg:6: p=1e60: out of range; use 0 to 1"));
}

TEST_F(CfgGrammar, AnUnknownChoiceStopsEveryCommand)
{
    const char *names[] = {"linear", "leaky", "relu"};
    ASSERT_TRUE(read("[conv]\na=leaky\nb=Leaky\nc=other\n", false));
    EXPECT_EQ(section_choice(s, "a", names, 3, 0), 1);
    for (const char *key : {"absent", "b", "c"}) EXPECT_EQ(section_choice(s, key, names, 3, 0), 0);
    EXPECT_STREQ(err.message, "a.cfg:3: b=Leaky: unknown value; did you mean leaky?\n"
                              "a.cfg:4: c=other: unknown value; use one of linear, leaky, relu");
}

TEST_F(CfgGrammar, SectionsAndKeysHaveLimits)
{
    EXPECT_FALSE(read(with_line_ends(std::string(CFG_MAX_SECTIONS + 1, '\n'), "[conv]\n")));
    EXPECT_STREQ(err.message, "a.cfg:4097: more than the limit of 4096 sections");
    EXPECT_FALSE(read("[net]\n" + with_line_ends(std::string(CFG_MAX_OPTIONS + 1, '\n'), "a=1\n")));
    EXPECT_TRUE(contains(err.message, "more than the limit of 32768 keys"));
}

TEST_F(CfgGrammar, EveryCfgThatDarknetShipsIsRead)
{
    if (shared_folder().empty()) GTEST_SKIP() << "needs the shared folder";
    int files = 0;
    for (const auto &entry : std::filesystem::directory_iterator(shared_folder() + "/darknet/cfg")) {
        if (entry.path().extension() != ".cfg") continue;
        ASSERT_TRUE(read(read_file(entry.path()))) << entry << err.message;
        EXPECT_GT(section_int(s, "width", 0, 1, 9999), 0) << entry;
        files++;
    }
    EXPECT_EQ(files, 70);
}

}  // namespace
