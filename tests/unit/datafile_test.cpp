#include "data/datafile.h"

#include "data/names_file.h"
#include "files.h"
#include "text_forms.h"

namespace
{

struct DataFiles : testing::Test {
    TempFolder folder;
    WorkingFolder inside{folder.root};
    Arena arena = {};
    Error err = {};
    DataFile data = {};
    std::vector<std::string> names;
    std::string warnings;

    ~DataFiles() override
    {
        arena_free(&arena);
    }

    bool read(const std::string &text)
    {
        folder.write("set/a.data", text);
        bool ok = false;
        err = {};
        warnings = capture_stderr([&] { ok = datafile_read("set/a.data", &arena, &data, &err); });
        return ok;
    }

    bool read_names(const std::string &text, int classes, const std::string &more_data = "")
    {
        folder.write("a.names", text);
        EXPECT_TRUE(read("names = a.names\n" + more_data));
        const char **found = nullptr;
        bool ok = false;
        warnings = capture_stderr([&] { ok = names_read(&data, {classes, "a.cfg", 9}, &arena, &found, &err); });
        names.assign(found, found + classes);
        return ok;
    }
};

TEST_F(DataFiles, EverySavedFormReadsTheSame)
{
    for (const std::string &form : saved_forms("classes= 2\n# x\ntrain  = t.txt\neval=coco\nsavelast=5\ntop=1\n")) {
        ASSERT_TRUE(read(form)) << err.message;
        EXPECT_EQ(data.classes, 2);
        EXPECT_STREQ(data.train.value, "t.txt");
        EXPECT_EQ(data.train.line, 3);
        EXPECT_STREQ(data.eval.value, "coco");
        EXPECT_EQ(data.save_last, 5);
        EXPECT_EQ(warnings, "");
    }
}

TEST_F(DataFiles, AbsentKeysHaveDefaults)
{
    ASSERT_TRUE(read("valid =\n"));
    EXPECT_TRUE(contains(warnings, "set/a.data:1: valid has no value"));
    EXPECT_EQ(data.valid.value, nullptr);
    EXPECT_STREQ(data.backup.value, "backup");
    EXPECT_STREQ(data.results.value, "results");
    EXPECT_STREQ(data.eval.value, "voc");
    const char **numbers;
    ASSERT_TRUE(names_read(&data, {2, "a.cfg", 9}, &arena, &numbers, &err));
    EXPECT_STREQ(numbers[1], "1");
}

TEST_F(DataFiles, OnlyTheEndsOfAValueAreTrimmed)
{
    folder.write("My Drive/é (1) #2.txt", "");
    folder.write("My Drive/v.txt", "");
    ASSERT_TRUE(read("train =  My Drive/é (1) #2.txt \nvalid = \"My Drive\\v.txt\" # old\nclasses=2#3\n"
                     "backup = my runs\\1 # note\n"));
    EXPECT_STREQ(data.train.value, "My Drive/é (1) #2.txt");
    EXPECT_STREQ(data.valid.value, "My Drive/v.txt");
    EXPECT_EQ(data.classes, 2);
    EXPECT_STREQ(data.backup.value, "my runs/1");
    EXPECT_EQ(warnings, "");
    ASSERT_TRUE(read("backup = run #2\n"));
    EXPECT_TRUE(contains(warnings, "\"#2\" is read as a comment"));
}

TEST_F(DataFiles, InputsAreTriedFromTheWorkingFolderThenFromTheFiles)
{
    for (const char *name : {"t.txt", "set/t.txt", "set/v.txt", "set/backup/old"}) folder.write(name, "");
    ASSERT_TRUE(read("train=t.txt\nvalid=v.txt\nbackup=backup\n"));
    EXPECT_STREQ(data.train.value, "t.txt");
    EXPECT_STREQ(data.valid.value, "set/v.txt");
    EXPECT_STREQ(data.backup.value, "backup");
}

TEST_F(DataFiles, AMissingInputNamesThePathsTriedAndTheHint)
{
    ASSERT_TRUE(read("train = t.txt\nhint = run get.sh # once\n"));
    EXPECT_FALSE(datafile_require(&data, "train", data.train, &err));
    EXPECT_EQ(err.message, "set/a.data:1: train = t.txt: not found; tried " + folder.path("t.txt") + ", " +
                               folder.path("set/t.txt") + "\n  hint: run get.sh # once");
    EXPECT_FALSE(datafile_require(&data, "valid", data.valid, &err));
    EXPECT_TRUE(contains(err.message, "set/a.data: no valid entry"));
}

TEST_F(DataFiles, ANearMissOfAnAbsentKeyStops)
{
    for (std::string key : {"vaild", "vali", "Valid", "valid_list"}) {
        EXPECT_FALSE(read(key + "=v.txt\ntrain=a\n"));
        EXPECT_TRUE(contains(err.message, "set/a.data:1: unknown key \"" + key + "\"; did you mean valid?"));
    }
    ASSERT_TRUE(read("train_old=a\ntrain=b\ntest=c\nmap=d\nleaves=e\n")) << err.message;
    EXPECT_STREQ(data.train.value, "b");
    EXPECT_EQ(occurrences(warnings, "unknown key"), 4);
}

TEST_F(DataFiles, CvatsSubsetsAreTheLists)
{
    ASSERT_TRUE(read("Train = t.txt\nValidation = v.txt\n")) << err.message;
    EXPECT_STREQ(data.train.value, "t.txt");
    EXPECT_STREQ(data.valid.value, "v.txt");
}

TEST_F(DataFiles, AKeyWithTwoValuesStops)
{
    EXPECT_TRUE(read("train=a\ntrain=a\n"));
    EXPECT_FALSE(read("train=a\ntrain=b\n"));
    EXPECT_TRUE(contains(err.message, "set/a.data:2: train = b, but line 1 says a"));
}

TEST_F(DataFiles, ATildeIsTheHomeFolderAndADriveIsWarnedOf)
{
    std::string home = getenv("HOME") ? getenv("HOME") : "";
    folder.write("home/t.txt", "");
    setenv("HOME", "home", 1);
    ASSERT_TRUE(read("train = ~/t.txt\nbackup = ~/runs\nresults = C:\\out\n"));
    setenv("HOME", home.c_str(), 1);
    EXPECT_STREQ(data.train.value, "home/t.txt");
    EXPECT_STREQ(data.backup.value, "home/runs");
    EXPECT_TRUE(contains(warnings, "set/a.data:3: C:/out starts with a Windows drive"));
}

TEST_F(DataFiles, OtherKindsOfFileAndBadNumbersStop)
{
    EXPECT_FALSE(read("[net]\nbatch=1\n"));
    EXPECT_TRUE(contains(err.message, "this looks like a cfg"));
    EXPECT_FALSE(read("train: images\n"));
    EXPECT_TRUE(contains(err.message, "set/a.data:1: \"train: images\" is not key = value"));
    EXPECT_FALSE(read("classes=two\nsavelast=0\n"));
    EXPECT_TRUE(contains(err.message, "set/a.data:1: classes = two: use a whole number"));
    EXPECT_TRUE(contains(err.message, "set/a.data:2: savelast = 0"));
}

TEST_F(DataFiles, EverySavedFormOfTheNamesReadsTheSame)
{
    for (const std::string &form : saved_forms("cat\ntraffic light\n\n")) {
        ASSERT_TRUE(read_names(form, 2)) << err.message;
        EXPECT_EQ(names, (std::vector<std::string>{"cat", "traffic light"}));
        EXPECT_EQ(warnings, "");
    }
}

TEST_F(DataFiles, ASpreadsheetsEmptyCellsStop)
{
    EXPECT_FALSE(read_names("cat;;\ndog;\n", 2));
    EXPECT_TRUE(contains(err.message, "\"cat;;\" looks like a row of a table"));
    err = {};
    ASSERT_TRUE(read_names("\"dog,\"\n,\n&amp;\n", 3)) << err.message;
    EXPECT_EQ(names, (std::vector<std::string>{"dog,", ",", "&amp;"}));
}

TEST_F(DataFiles, NumberedNamesAndTablesStop)
{
    for (const char *text :
         {"0 cat\n1 sea lion\n", "  1: 'sea lion'\n\n  0: cat\n", "0\tcat\n1\tsea lion\n", "1;sea lion;\n0;cat;\n",
          "id,name\n0,cat\n", "\"0\",\"cat\"\n\"1\",\"sea lion\"\n", "sea lion,1\ncat,0\n", "cat = 0\nsea lion = 1\n",
          "dog 1\ncat 0\n", "1. cat\n2. dog\n", "1: cat\n4: cow\n", "/m/01yrx,Cat\n/m/0bt9lr,Dog\n"}) {
        err = {};
        EXPECT_FALSE(read_names(text, 2)) << text;
        EXPECT_TRUE(contains(err.message, "write the names alone, one a line"));
    }
}

TEST_F(DataFiles, AHeadingStopsUnlessTheCountShowsItToBeAName)
{
    EXPECT_FALSE(read_names("name\nant\nbee\n", 2));
    EXPECT_TRUE(contains(err.message, "a.names: \"name\" looks like a heading"));
    ASSERT_TRUE(read_names("name\nbirth date\n", 2)) << err.message;
    EXPECT_EQ(names[0], "name");
    NameList list;
    for (const char *heading : {"Classes\n", "# animals\n", "Animals:\n", "\n"})
        EXPECT_FALSE(
            names_file_read(folder.write("b.names", heading + std::string("ant\n")).c_str(), &arena, &list, &err));
    ASSERT_TRUE(names_file_read(folder.write("b.names", "\"name\"\nant\n").c_str(), &arena, &list, &err));
    EXPECT_STREQ(list.names[0], "name");
}

TEST_F(DataFiles, OrdinaryNamesAreLeftAlone)
{
    const std::vector<std::string> pairs[] = {{"tench, Tinca tinca", "goldfish, Carassius auratus"},
                                              {"10 rupees", "20 rupees"},
                                              {"1 Euro", "2 Euro"},
                                              {"0", "1"},
                                              {"class 0", "class 1"},
                                              {"Grade: 2", "Grade: 1"},
                                              {"0,5 l", "1,5 l"},
                                              {"4:3", "16:9"},
                                              {"0 cat", "dog"},
                                              {"a,b", "c"},
                                              {"a", "a"},
                                              {"\"", "'a'"}};
    for (const auto &pair : pairs) {
        ASSERT_TRUE(read_names(pair[0] + "\n" + pair[1] + "\n", 2)) << err.message;
        EXPECT_EQ(names, pair);
        EXPECT_EQ(warnings, "");
    }
}

TEST_F(DataFiles, WrittenNamesReadBackTheSameAndAreQuotedOnlyForThat)
{
    const char *const pairs[][2] = {{"0 cat", "1 dog"},      {"a,b", "c,d"},     {"cat;", "dog"},
                                    {"\"cat\"", "5\" pipe"}, {"id,name", "7,x"}, {"10 rupees", "a \"b\", c"}};
    for (const char *const *pair : pairs) {
        ASSERT_TRUE(names_file_write("b.names", pair, 2, &err)) << err.message;
        ASSERT_TRUE(read_names(folder.read("b.names"), 2)) << err.message;
        EXPECT_EQ(names, std::vector<std::string>(pair, pair + 2));
        EXPECT_EQ(warnings, "");
    }
    EXPECT_EQ(folder.read("b.names"), "10 rupees\na \"b\", c\n");
}

TEST_F(DataFiles, FewerNamesThanClassesStop)
{
    EXPECT_FALSE(read_names("cat\ndog\n", 3));
    EXPECT_TRUE(contains(err.message, "a.names: 2 names, but a.cfg:9 says classes=3"));
}

TEST_F(DataFiles, MoreNamesThanClassesStop)
{
    EXPECT_FALSE(read_names("animal\ncat\ndog\n", 2));
    EXPECT_TRUE(contains(err.message, "a.names: 3 names, but a.cfg:9 says classes=2"));
}

TEST_F(DataFiles, DarknetsImageNetListsNameTheirFirstThousandClasses)
{
    std::string text;
    for (int i = 0; i < 21842; i++) text += "n" + std::to_string(i) + "\n";
    ASSERT_TRUE(read_names(text, 1000)) << err.message;
    EXPECT_EQ(names.back(), "n999");
}

TEST_F(DataFiles, AnotherCountInTheDataFileWarns)
{
    EXPECT_TRUE(read_names("cat\ndog\n", 2, "classes=5\n"));
    EXPECT_TRUE(contains(warnings, "set/a.data:2: classes = 5, but a.cfg:9 says classes=2; the cfg counts"));
}

TEST_F(DataFiles, ABlankLineAmongNamesIsSkippedOnlyIfTheCountFits)
{
    EXPECT_TRUE(read_names("cat\n\ndog\n", 2));
    EXPECT_EQ(names[1], "dog");
    EXPECT_FALSE(read_names("cat\n\ndog\n", 3));
    EXPECT_TRUE(contains(err.message, "a.names:2: a blank line among the names"));
    ASSERT_TRUE(read_names("a\r\r\nb\r\r\nc\r\r\n", 3)) << err.message;
    EXPECT_EQ(names, (std::vector<std::string>{"a", "b", "c"}));
}

}  // namespace
