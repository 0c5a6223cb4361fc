#include "data/label_format.h"

#include <math.h>

#include <algorithm>

#include "base/text.h"
#include "data/polygon.h"

constexpr float ROUNDING = 0.002f;

// ---------------------------------------------------------------- four values

// By more than a tenth of its size, which no slip of a labelling tool explains.
static bool overhangs(float center, float size)
{
    return fabsf(center - 0.5f) + size / 2 - 0.5f > max_float(size / 10, ROUNDING);
}

static bool span_fits(float low, float high)
{
    return low >= -ROUNDING && low <= high && high <= 1 + ROUNDING;
}

static void widen(BoxVotes *votes, float lowest, float highest)
{
    bool first = votes->in_favour.count == 0;
    votes->lowest = first ? lowest : min_float(votes->lowest, lowest);
    votes->highest = first ? highest : max_float(votes->highest, highest);
}

static void vote_reading(BoxVotes *votes, const float *v, float right, float bottom, const LabelPlace *place)
{
    if (!span_fits(v[0], right) || !span_fits(v[1], bottom)) {
        votes->against++;
    } else if (overhangs(v[0], v[2]) || overhangs(v[1], v[3])) {
        widen(votes, v[0] + v[1], v[0] + v[1]);
        summary_addf(&votes->in_favour, place->arena, place->err, "%s:%d: \"%s\"", text_show(place->file).text,
                     place->line, text_show(place->excerpt).text);
    }
}

void label_format_vote_box(FormatVotes *votes, const float values[4], const LabelPlace *place)
{
    votes->boxes++;
    vote_reading(&votes->corners, values, values[2], values[3], place);
    vote_reading(&votes->top_left, values, values[0] + values[2], values[1] + values[3], place);
}

// Real boxes with a width above their x and a height above their y are large and central, and so do not overhang.
bool label_format_is_corners(const FormatVotes *votes, int min_lines)
{
    int64_t in_favour = votes->corners.in_favour.count;
    return in_favour >= min_lines && 20 * in_favour >= votes->boxes && 50 * votes->corners.against <= votes->boxes;
}

// Real boxes that overhang do so at the right and the bottom as well, and each of those votes against.
static bool is_top_left(const BoxVotes *votes)
{
    constexpr int MIN_LINES = 4;
    constexpr float MIN_SPREAD = 0.05f;
    int64_t in_favour = votes->in_favour.count;
    return in_favour >= MIN_LINES && in_favour >= 10 * votes->against && votes->highest - votes->lowest > MIN_SPREAD;
}

// ---------------------------------------------------------------- more values

struct Outline {
    const float *values;
    int count;  // of points
};

static Point vertex(Outline outline, int i)
{
    const float *at = outline.values + 2 * (i % outline.count);
    return {at[0], at[1]};
}

// 1 if `c` lies on one side of the line from `a` to `b`, -1 on the other, and 0 on it.
static int side(Point a, Point b, Point c)
{
    constexpr float LAST_DIGIT = 1e-6f;
    float area = (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
    float negligible = LAST_DIGIT * (fabsf(b.x - a.x) + fabsf(b.y - a.y) + fabsf(c.x - a.x) + fabsf(c.y - a.y));
    return (area > negligible) - (area < -negligible);
}

static bool edges_cross(Outline o, int i, int k)
{
    Point a = vertex(o, i), b = vertex(o, i + 1), c = vertex(o, k), d = vertex(o, k + 1);
    return side(a, b, c) * side(a, b, d) < 0 && side(c, d, a) * side(c, d, b) < 0;
}

// A box's centre and size would be the first two vertices, so the edges around those tell.
static bool crosses_itself(Outline o)
{
    constexpr int FIRST_EDGES = 8;
    for (int i = -1; i < min_int(o.count - 1, FIRST_EDGES); i++)
        for (int k = i + 2; k < o.count; k++)
            if (edges_cross(o, i + o.count, k)) return true;
    return false;
}

// How many vertices turn either way.
static void count_turns(Outline o, int *left, int *right)
{
    *left = *right = 0;
    for (int i = 0; i < o.count; i++) {
        int turn = side(vertex(o, i), vertex(o, i + 1), vertex(o, i + 2));
        *left += turn > 0;
        *right += turn < 0;
    }
}

// Whether the second vertex is further from all others than those are from each other.
static bool second_is_outlier(Outline o)
{
    Point low = vertex(o, 0), high = low, second = vertex(o, 1);
    for (int i = 2; i < o.count; i++) {
        Point p = vertex(o, i);
        low = {min_float(low.x, p.x), min_float(low.y, p.y)};
        high = {max_float(high.x, p.x), max_float(high.y, p.y)};
    }
    float distance =
        hypotf(second.x - clamp_float(second.x, low.x, high.x), second.y - clamp_float(second.y, low.y, high.y));
    return distance > hypotf(high.x - low.x, high.y - low.y);
}

// Whether a point in or near the box follows it every `stride` values. Hidden points are at (0, 0) or (-1, -1).
static bool has_key_points(const float *v, int count, int stride)
{
    constexpr float REACH = 0.6f;
    for (int i = 4; i + 1 < count; i += stride) {
        bool hidden = v[i] <= 0 && v[i + 1] <= 0;
        if (!hidden && (fabsf(v[i] - v[0]) > REACH * v[2] || fabsf(v[i + 1] - v[1]) > REACH * v[3])) return false;
    }
    return v[2] > 0 && v[3] > 0 && (count - 4) % stride == 0;
}

// A tracker's first id is 1. Later ones are no fractions, and so never get here.
static bool ends_in_id(const float *v, int count)
{
    for (int i = 1; i < count - 1; i += 2)
        if (v[i] == 1) return false;
    return v[count - 1] == 1 && v[count - 2] > 0 && v[count - 2] < 1;
}

enum LineShape { UNSURE, POLYGON, MAYBE_COLUMNS, COLUMNS };

static LineShape judge(const float *v, int count)
{
    Outline outline = {v, count / 2};
    int left, right;
    count_turns(outline, &left, &right);
    bool triangle = outline.count == 3, box_fits = !overhangs(v[0], v[2]) && !overhangs(v[1], v[3]);
    bool key_points = has_key_points(v, count, 2) || has_key_points(v, count, 3);
    bool all_hidden = std::all_of(v + 4, v + count, [](float value) { return value <= 0; });
    if (crosses_itself(outline)) return COLUMNS;
    if (key_points && (all_hidden || left + right == 0 || second_is_outlier(outline))) return COLUMNS;
    if (!triangle && (left == 0 || right == 0)) return POLYGON;  // it is convex
    if (box_fits && ends_in_id(v, count)) return COLUMNS;
    bool short_edge = fabsf(v[2] - v[0]) < v[2] / 6 && fabsf(v[3] - v[1]) < v[3] / 6;
    if (short_edge || !box_fits) return POLYGON;
    return key_points ? MAYBE_COLUMNS : triangle ? UNSURE : POLYGON;
}

static PolygonVotes *votes_of_length(FormatVotes *votes, int count)
{
    return &votes->by_length[min_int(count / 2, COUNT_OF(votes->by_length) - 1)];
}

void label_format_vote_polygon(FormatVotes *votes, const float *values, int count, const LabelPlace *place)
{
    PolygonVotes *own = votes_of_length(votes, count);
    LineShape shape = judge(values, count);
    own->lines++;
    own->polygons += shape == POLYGON;
    own->columns += shape == COLUMNS ? 1 : shape == MAYBE_COLUMNS ? 0.5 : 0;
    if (!own->example)
        own->example = arena_printf(place->arena, place->err, "%s:%d: \"%s\"", text_show(place->file).text, place->line,
                                    text_show(place->excerpt).text);
}

void label_format_vote_columns(FormatVotes *votes, int count)
{
    if (count % 2 == 0) votes_of_length(votes, count)->columns++;
}

// Other formats have one length throughout, even where they are only a part of the list. Among many polygons, the few
// of a rare length decide nothing.
static const PolygonVotes *find_columns(const FormatVotes *votes)
{
    constexpr int ENOUGH_LINES = 20;
    int64_t all_polygons = 0;
    for (const PolygonVotes &own : votes->by_length) all_polygons += own.polygons;
    for (const PolygonVotes &own : votes->by_length) {
        bool many = own.lines >= ENOUGH_LINES;
        if (own.lines > 0 && own.columns > (double)(many ? own.polygons : all_polygons)) return &own;
        if (many && 5 * all_polygons < own.lines) return &own;
    }
    return nullptr;
}

// ---------------------------------------------------------------- the list

static void merge_box_votes(BoxVotes *votes, const BoxVotes *later)
{
    votes->against += later->against;
    if (later->in_favour.count > 0) widen(votes, later->lowest, later->highest);
    summary_merge(&votes->in_favour, &later->in_favour);
}

void label_format_merge(FormatVotes *votes, const FormatVotes *later)
{
    votes->boxes += later->boxes;
    merge_box_votes(&votes->corners, &later->corners);
    merge_box_votes(&votes->top_left, &later->top_left);
    for (int i = 0; i < COUNT_OF(votes->by_length); i++) {
        PolygonVotes *own = &votes->by_length[i];
        const PolygonVotes *more = &later->by_length[i];
        *own = {own->lines + more->lines, own->polygons + more->polygons, own->columns + more->columns,
                own->example ? own->example : more->example};
    }
}

static bool fail_box_format(const BoxVotes *votes, const char *format, const char *list, Error *err)
{
    char what[160], remedy[160];
    snprintf(what, sizeof what, "the labels look like %s; boxes that fit their image only if read so", format);
    snprintf(remedy, sizeof remedy, "%s or, if they are that already, clip them to the image", CORNERS_REMEDY);
    summary_report(&votes->in_favour, list, what, remedy, err);
    return false;
}

bool label_format_check(const FormatVotes *votes, const char *list, Error *err)
{
    if (const PolygonVotes *own = find_columns(votes))
        return fail(err,
                    "%s: label lines that look like a box with key points, a confidence or a tracker's id, and not "
                    "like a polygon (%lld); %s\n  %s",
                    list, (long long)own->lines, EXTRA_COLUMNS_REMEDY, own->example);
    if (label_format_is_corners(votes, 2)) return fail_box_format(&votes->corners, "x1 y1 x2 y2", list, err);
    return !is_top_left(&votes->top_left) || fail_box_format(&votes->top_left, "left top width height", list, err);
}
