#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/random.h"
#include "files.h"
#include "text_forms.h"

namespace
{

// "line:text|" for each line, then any error.
std::string lines_at(const std::string &path)
{
    Error err = {};
    TextReader reader;
    std::string out;
    if (!text_open(&reader, path.c_str(), &err)) return err.message;
    while (const char *line = text_next(&reader, &err)) out += std::to_string(reader.line) + ":" + line + "|";
    EXPECT_EQ(reader.broken, failed(&err));
    text_close(&reader);
    return out + err.message;
}

std::string lines_of(const std::string &bytes)
{
    TempFolder folder;
    return lines_at(folder.write("a.txt", bytes));
}

TEST(Text, LineEndsAndByteOrderMarksChangeNothing)
{
    for (const std::string &form : saved_forms("one\n\n  two words\nthree\n"))
        EXPECT_EQ(lines_of(form), "1:one|3:two words|4:three|");
}

TEST(Text, Utf16BecomesUtf8)
{
    for (bool little : {true, false}) EXPECT_EQ(lines_of(utf16(u"é 猫 🐈\r\n", little)), "1:é 猫 🐈|");
}

TEST(Text, MarksOfJoinedFilesAreDropped)
{
    EXPECT_EQ(lines_of("\xef\xbb\xbfone\n\xef\xbb\xbftwo\n"), "1:one|2:two|");
    EXPECT_EQ(lines_of(utf16(u"one\n", true) + utf16(u"two\n", true)), "1:one|2:two|");
}

TEST(Text, OtherBytesPassUnchanged)
{
    EXPECT_EQ(lines_of("\xff-\xe9.jpg"), "1:\xff-\xe9.jpg|");
    EXPECT_EQ(lines_of("\xfe"), "1:\xfe|");
    EXPECT_EQ(lines_of(""), "");
}

TEST(Text, WhatIsNotTextIsRefused)
{
    EXPECT_TRUE(contains(lines_of(utf16(u"abc", true).substr(2)), "a.txt:1: a NUL byte"));
    EXPECT_TRUE(contains(lines_of(utf16(u"a\nb", true) + "c"), "a.txt:2: damaged UTF-16"));
    EXPECT_TRUE(contains(lines_of(utf16({0xd800, 'a'}, true)), "damaged UTF-16"));
    EXPECT_TRUE(contains(lines_of(utf16({0xdc00}, false)), "damaged UTF-16"));
}

TEST(Text, UnreadableFilesNameTheCause)
{
    TempFolder folder;
    EXPECT_TRUE(contains(lines_at(folder.path("none.txt")), "none.txt: cannot open: No such file"));
    EXPECT_TRUE(contains(lines_at(folder.root), "Is a directory"));
}

TEST(Text, LinesAndFilesHaveLimits)
{
    std::string longest(TEXT_MAX_LINE_BYTES, 'x');
    EXPECT_TRUE(lines_of(longest) == "1:" + longest + "|");
    EXPECT_TRUE(contains(lines_of("\n" + longest + "x"), "a.txt:2: the line is longer than the limit of 256 KiB"));
    EXPECT_TRUE(contains(lines_of(utf16(std::u16string(longest.size(), 'x') + u"🐈", true)), "longer than the limit"));
    TempFolder folder;
    std::filesystem::resize_file(folder.write("huge.txt", ""), TEXT_MAX_FILE_BYTES + 1);
    EXPECT_TRUE(contains(lines_at(folder.path("huge.txt")), "huge.txt: more than 1024 MiB"));
}

TEST(Text, APromptGetsEachLineWithoutWaitingForTheNext)
{
    int ends[2];
    ASSERT_EQ(pipe2(ends, O_NONBLOCK), 0);  // reading ahead fails instead of hanging
    FILE *stream = fdopen(ends[0], "r");
    Error err = {};
    TextReader reader;
    text_attach(&reader, stream, "stdin");
    for (std::string typed : {"a\n", "b\r", "\nc\r\n"}) {
        ASSERT_GT(write(ends[1], typed.data(), typed.size()), 0);
        EXPECT_STREQ(text_next(&reader, &err), text_trim(typed.data()));
        EXPECT_FALSE(ferror(stream));
    }
    close(ends[1]);
    EXPECT_EQ(text_next(&reader, &err), nullptr);
    EXPECT_EQ(reader.line, 3);
    text_close(&reader);
    EXPECT_EQ(fclose(stream), 0);
}

TEST(Text, FieldsAreCutInPlace)
{
    char line[] = " a\t\tbc  d ", *rest = line;
    for (const char *field : {"a", "bc", "d"}) EXPECT_STREQ(text_field(&rest), field);
    EXPECT_EQ(text_field(&rest), nullptr);
    char setting[] = "key= \"a=b\" ";
    EXPECT_STREQ(text_unquote(text_split(setting, '=')), "a=b");
    EXPECT_STREQ(setting, "key");
    EXPECT_EQ(text_split(setting, '='), nullptr);
}

TEST(Text, NumbersAreReadWhole)
{
    float real = 0;
    for (const char *half : {"0.5", ".5", "+.5", "5e-01", "5.E-1"}) {
        EXPECT_TRUE(text_float(half, &real)) << half;
        EXPECT_EQ(real, 0.5f);
    }
    for (const char *bad : {"", "+", "+-1", "0,5", "1x", " 1", "1 ", "nan", "inf", "1e39", "1e999", "0x10", "1e"})
        EXPECT_FALSE(text_float(bad, &real)) << bad;
    EXPECT_EQ(real, 0.5f);

    int whole = 0;
    EXPECT_TRUE(text_int("-2147483648", &whole));
    for (const char *bad : {"2147483648", "1.0", "1e3", "--1", ""}) EXPECT_FALSE(text_int(bad, &whole)) << bad;
    EXPECT_EQ(whole, INT32_MIN);
    int64_t wide = 0;
    EXPECT_TRUE(text_int64("9223372036854775807", &wide));
    EXPECT_EQ(wide, INT64_MAX);
}

TEST(Text, InvisibleCharactersAreShownEscaped)
{
    EXPECT_STREQ(text_show("é 猫\\a.jpg").text, "é 猫\\a.jpg");
    EXPECT_STREQ(text_show("a\t\r\n\x1b\x7f").text, "a\\t\\r\\n\\x1b\\x7f");
    EXPECT_STREQ(text_show("\u00a0\u200b\ufeff\u2212").text, "\\u00a0\\u200b\\ufeff\\u2212");
    EXPECT_STREQ(text_show("\xe9-\xc0\x80\xe7\x8c").text, "\\xe9-\\xc0\\x80\\xe7\\x8c");
    std::string shown = text_show(std::string(1000, 'x').c_str()).text;
    EXPECT_EQ(shown.substr(shown.size() - 4), "x...");
}

TEST(Text, AnyBytesAreShownWithoutControls)
{
    Random random = {1};
    for (int trial = 0; trial < 300; trial++) {
        std::string bytes(random_int(&random, 0, 600), ' ');
        for (char &c : bytes) c = (char)random_int(&random, 1, 255);
        for (unsigned char c : std::string(text_show(bytes.c_str()).text)) ASSERT_TRUE(c >= ' ' && c != 0x7f);
    }
}

TEST(Text, TheNearestWordIsSuggestedOnlyIfClose)
{
    const char *words[] = {"width", "height", "learning_rate", "learning_rate_min", "pad"};
    EXPECT_STREQ(text_nearest("learning_rte", words, COUNT_OF(words)), "learning_rate");
    EXPECT_STREQ(text_nearest("widht", words, COUNT_OF(words)), "width");
    EXPECT_STREQ(text_nearest("HEIGHT", words, COUNT_OF(words)), "height");
    EXPECT_EQ(text_nearest("colour", words, COUNT_OF(words)), nullptr);
    EXPECT_EQ(text_nearest(std::string(500, 'w').c_str(), words, COUNT_OF(words)), nullptr);
}

}  // namespace
