// Tells our label lines from those of other formats that have as many numbers. One line seldom shows which it is, so
// the lines of a list vote.
#pragma once

#include "data/error_summary.h"

constexpr char EXTRA_COLUMNS_REMEDY[] =
    "keep the class and the box or polygon, and drop the other columns, as `cut -d' ' -f1-5` does for a box";
constexpr char CORNERS_REMEDY[] = "convert them to x_centre y_centre width height";

// For one other way to read the four values of a box.
struct BoxVotes {
    int64_t against;         // lines that give no box within the image that way
    ErrorSummary in_favour;  // lines that do, but reach well beyond the image if they start with a centre
    float lowest, highest;   // x + y among the latter; a fixed camera repeats one box, which proves nothing
};

// For the lines with one number of x y pairs.
struct PolygonVotes {
    int64_t lines, polygons;
    double columns;  // lines that are a box and more; one that only may be counts half
    const char *example;
};

struct FormatVotes {
    int64_t boxes;
    BoxVotes corners, top_left;
    PolygonVotes by_length[64];  // the last is for all longer lines too
};

// Where a line stands, for the message. `arena` holds the copies.
struct LabelPlace {
    const char *file;
    int line;
    const char *excerpt;
    Arena *arena;
    Error *err;
};

// `values` are those after the class, in fractions of the image.
void label_format_vote_box(FormatVotes *votes, const float values[4], const LabelPlace *place);
void label_format_vote_polygon(FormatVotes *votes, const float *values, int count, const LabelPlace *place);

// For a line that surely has other columns: those of the same length probably have them too.
void label_format_vote_columns(FormatVotes *votes, int count);

// The places of `later` must outlive `votes`.
void label_format_merge(FormatVotes *votes, const FormatVotes *later);

// Whether the boxes are x1 y1 x2 y2, by the evidence of at least `min_lines` of them.
bool label_format_is_corners(const FormatVotes *votes, int min_lines);

// Fails if the labels of `list` are in another format.
bool label_format_check(const FormatVotes *votes, const char *list, Error *err);
