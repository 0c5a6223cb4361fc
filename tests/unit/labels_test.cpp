#include "data/labels.h"

#include "dataset_fixture.h"
#include "text_forms.h"

namespace
{

struct Labels : DatasetFixture {
    static constexpr const char *CLEAN = "0 0.5 0.5 0.25 0.125|1 0.25 0.75 0.5 0.5|";

    // The boxes that are read from these labels, or the fault.
    std::string read(const std::string &labels)
    {
        add_sample("a", labels);
        return read_list("a.jpg\n") ? boxes(dataset.samples[0]) : err.message;
    }
};

TEST_F(Labels, EverySavedFormReadsTheSame)
{
    for (const std::string &form : saved_forms(BOTH_CLASSES)) {
        EXPECT_EQ(read(form), CLEAN);
        EXPECT_FALSE(contains(messages, "warning"));
    }
}

TEST_F(Labels, SpacingAndNotationChangeNothing)
{
    EXPECT_EQ(read("0\t5e-01   .5 0.25\t1.25E-1\n\n 1.000e+00 0.25 0.75 0.5 0.5"), CLEAN);
    EXPECT_EQ(read("0 0.5 0.5 0.25 0.125 1 0.25 0.75 0.5 0.5"), CLEAN);
    EXPECT_FALSE(contains(messages, "warning"));
}

TEST_F(Labels, RowsOfASpreadsheetReadTheSame)
{
    EXPECT_EQ(read("0,0.5,0.5,0.25,0.125\n1, 0.25, 0.75, 0.5, 0.5,\n"), CLEAN);
    EXPECT_EQ(read("\"0\";\"0.5\";0.5;0.25;0.125;;\n1\u00a00.25\u3000\"0.75\" 0.5 0.5\u200b\n"), CLEAN);
    EXPECT_EQ(read("\"0 0.5 0.5 0.25 0.125\";\n1 0.25 0.75 0.5 0.5,,\n,,\n"), CLEAN);
    EXPECT_FALSE(contains(messages, "warning"));
    EXPECT_EQ(read("0;0,5;0,5;0,25;0,125\n1;0,25;0,75;0,5;0,5\n"), CLEAN);
}

TEST_F(Labels, DecimalCommasAreReadWithAWarning)
{
    EXPECT_EQ(read("0 0,5 0,5 0,25 0,125\n1 0,25 0,75 0,5 0,5\n"), CLEAN);
    EXPECT_TRUE(contains(messages, "decimal commas (2); read as decimal points\n  a.txt:1: \"0 0,5 0,5 0,25 0,125\""));
}

TEST_F(Labels, PixelValuesStop)
{
    std::string fault = read("\n0 120 80 40 30\n");
    EXPECT_TRUE(contains(fault, "a.txt:2: \"0 120 80 40 30\": the image is 8 x 6"));
    EXPECT_TRUE(contains(fault, "divide by the image's width and height"));
    EXPECT_TRUE(contains(read("0 10 10 50 10 50 50\n"), "labels in pixels"));
}

TEST_F(Labels, AClassOutOfRangeStops)
{
    std::string fault = read("0 .5 .5 .1 .1\n2 .5 .5 .1 .1\n");
    EXPECT_TRUE(contains(fault, "a.cfg:9 says classes=2, so the valid ids are 0 to 1\n"));
    EXPECT_TRUE(contains(fault, "a.txt:2: \"2 .5 .5 .1 .1\": class 2"));
    EXPECT_TRUE(contains(read("1 .5 .5 .1 .1\n2 .5 .5 .1 .1\n"), "ids start at 0"));
    EXPECT_TRUE(contains(read("-1 .5 .5 .1 .1\n"), "class -1"));
    EXPECT_TRUE(contains(read("1e30 .5 .5 .1 .1\n"), "class ids out of range"));
}

TEST_F(Labels, APolygonGivesItsEnclosingBox)
{
    EXPECT_EQ(read("1 0.25 0.5 0.75 0.25 0.5 1\n"), "1 0.5 0.625 0.5 0.75|");
    EXPECT_TRUE(contains(messages, "polygons were assumed"));
    EXPECT_EQ(read("0 .25 .25 .5 .25 .75 .25 .75 .5 .75 .75 .5 .75 .25 .75\n"), "0 0.5 0.5 0.5 0.5|");
}

TEST_F(Labels, APolygonThatAlsoReadsAsBoxesStops)
{
    EXPECT_TRUE(
        contains(read("0 .5 .5 .1 .1 1 .2 .2 .1 .1 0 .7 .7 .1 .1\n"), "both as a polygon and as several boxes"));
}

TEST_F(Labels, AWrongNumberOfFieldsStops)
{
    std::string fault = read("0 0.5 0.5 0.2\n0.3\n0 0.5 0.5 0.2 0.3 0.99\n");
    EXPECT_TRUE(contains(fault, "class x_centre y_centre width height"));
    EXPECT_TRUE(contains(fault, "a.txt:1: \"0 0.5 0.5 0.2\": 4 fields instead of 5"));
    EXPECT_TRUE(contains(fault, "a.txt:2: \"0.3\": 1 field instead of 5"));
    EXPECT_TRUE(contains(fault, "6 fields instead of 5"));
}

TEST_F(Labels, WhatIsNotANumberStops)
{
    EXPECT_TRUE(contains(read("cat 0.5 0.5 0.2 0.3\n"), "field 1 is not a number"));
    EXPECT_TRUE(contains(read("0 0.5 nan 0.2 0.3\n"), "field 3 is not a number"));
    EXPECT_TRUE(contains(read("0,0,5,0,5,0,2,0,3\n"), "separated by blanks"));
    EXPECT_TRUE(contains(read("0;0.5;;0.5;0.2;0.3\n"), "separated by blanks"));
    EXPECT_TRUE(contains(read("0 \u22120.5 0.5 0.2 0.3\n"), "\"0 \\u22120.5"));
    EXPECT_TRUE(contains(read("0.5 0.5 0.2 0.3 1\n"), "the class is not a whole number"));
}

TEST_F(Labels, AnOverhangIsKeptAndWarnedOfBeyondOnePercent)
{
    EXPECT_EQ(read("0 0.9 0.5 0.21 1\n1 0.5 0.1 0.5 0.25\n"), "0 0.9 0.5 0.21 1|1 0.5 0.1 0.5 0.25|");
    EXPECT_TRUE(contains(messages, "outside their image (1); training clips them\n  a.txt:2:"));
}

TEST_F(Labels, ABoxOfZeroSizeIsSkipped)
{
    EXPECT_EQ(read(std::string(BOTH_CLASSES) + "0 0.5 0.5 0 0.1\n"), CLEAN);
    EXPECT_TRUE(contains(messages, "boxes of zero size (1); skipped\n  a.txt:3:"));
}

TEST_F(Labels, ANegativeSizeOrACentreOutsideStops)
{
    std::string fault = read("0 .5 .5 -.1 .1\n0 1.25 .5 .1 .1\n0 .5 -.5 .1 .1\n");
    EXPECT_TRUE(contains(fault, "a.txt:1: \"0 .5 .5 -.1 .1\": size -0.1"));
    EXPECT_TRUE(contains(fault, "a.txt:2: \"0 1.25 .5 .1 .1\": centre 1.25"));
    EXPECT_TRUE(contains(fault, "centre -0.5"));
}

TEST_F(Labels, ARepeatedLineCountsOnce)
{
    EXPECT_EQ(read(std::string(BOTH_CLASSES) + "0 .5 .5 .25 .125\n"), CLEAN);
    EXPECT_TRUE(contains(messages, "repeated in their file (1); counted once\n  a.txt:3:"));
    EXPECT_EQ(read("0 .5 .5 1 1\n1 .5 .5 1 1\n"), "0 0.5 0.5 1 1|1 0.5 0.5 1 1|");
}

TEST_F(Labels, ImagesWithoutALabelFileAreBackgroundWithOneWarning)
{
    add_sample("a");
    for (const char *image : {"images/b.jpg", "c.jpg", "d.jpg"}) add_image(image);
    ASSERT_TRUE(read_list("a.jpg\nimages/b.jpg\nc.jpg\nd.jpg\n"));
    EXPECT_EQ(dataset.count, 4);
    EXPECT_EQ(occurrences(messages, "warning"), 1);
    EXPECT_TRUE(contains(messages, "without a label file (3); these, 75% of the list, count as background"));
    EXPECT_TRUE(contains(messages, "tried " + folder.path("images/b.txt") + ", " + folder.path("labels/b.txt")));
}

TEST_F(Labels, EmptyLabelFilesAreOnlyCounted)
{
    add_sample("a");
    add_sample("b", "");
    add_sample("c", "\r\n");
    ASSERT_TRUE(read_list("a.jpg\nb.jpg\nc.jpg\n"));
    EXPECT_EQ(messages, "list.lst: 3 images, 2 boxes, 2 empty label files\n");
}

TEST_F(Labels, AListWithoutAnyBoxStops)
{
    EXPECT_EQ(read(""),
              "list.lst: no box in any of its images; the labels of a.jpg were looked for in " + folder.path("a.txt"));
}

TEST_F(Labels, AClassWithoutBoxesIsNamed)
{
    EXPECT_EQ(read("0 .5 .5 1 1\n"), "0 0.5 0.5 1 1|");
    EXPECT_TRUE(contains(messages, "classes without a box (1)"));
    EXPECT_TRUE(contains(messages, "class 1: dog"));
}

TEST_F(Labels, BoxesBeyondTheTrainingMaximumAreKeptAndWarnedOf)
{
    rules.max_truths = 2;
    EXPECT_EQ(read(BOTH_CLASSES), CLEAN);
    EXPECT_FALSE(contains(messages, "warning"));
    rules.max_truths = 1;
    EXPECT_EQ(read(BOTH_CLASSES), CLEAN);
    EXPECT_TRUE(contains(messages, "more boxes than training takes (1); it uses 1 of each; max=2"));
}

TEST_F(Labels, BoxesPerImageHaveALimit)
{
    std::string labels;
    for (int i = 0; i <= LABELS_MAX_BOXES; i++) labels += "0 0." + std::to_string(100000 + i) + " .5 .1 .1\n";
    EXPECT_TRUE(contains(read(labels), "a.txt:20001: more than the limit of 20000 boxes"));
}

}  // namespace
