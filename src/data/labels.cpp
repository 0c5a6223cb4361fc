#include "data/labels.h"

#include <string.h>

#include <algorithm>

#include "data/paths.h"

constexpr int BOX_FIELDS = 5;
constexpr int TRIANGLE_FIELDS = 7;

constexpr float QUIET_OVERHANG = 0.01f;

struct LabelFile {
    const Sample *sample;
    int classes;
    Arena *scratch;
    Findings *findings;
    const TextReader *reader;
    char excerpt[80];  // the start of the current line
    float *fields;     // its numbers
    int field_count;
    Truth *truths;
    int truth_count;
};

// Notes a finding in the current line and returns false.
static bool found(const LabelFile *file, FindingKind kind, const char *detail = "")
{
    findings_add(file->findings, kind, "%s:%d: \"%s\"%s%s", text_show(file->reader->name).text, file->reader->line,
                 text_show(file->excerpt).text, *detail ? ": " : "", detail);
    return false;
}

// Whether the line is the cells of one box with `separator` between them, as a spreadsheet saves it. No line with
// decimal commas is, for it has blanks within its "cells".
static bool is_row(const char *line, char separator)
{
    int fields = 0, separators = 0;
    for (const char *c = line; *c; c++) {
        bool starts =
            *c != separator && !text_is_blank(*c) && (c == line || c[-1] == separator || text_is_blank(c[-1]));
        if (starts && fields++ != separators) return false;
        separators += *c == separator;
    }
    return fields == BOX_FIELDS;
}

// A spreadsheet that holds a whole line in one cell saves it in quotes.
static char *without_cell_marks(char *line)
{
    line = text_drop_empty_cells(line);
    return std::count(line, line + strlen(line), '"') == 2 ? text_unquote(line) : line;
}

static bool read_fields(LabelFile *file, char *line)
{
    bool commas = false;
    file->field_count = 0;
    line = without_cell_marks(text_plain_spaces(line));
    for (char separator : {';', ','})
        if (is_row(line, separator)) std::replace(line, line + strlen(line), separator, ' ');
    while (char *field = text_field(&line)) {
        file->fields = ARENA_GROW(file->scratch, float, file->fields, file->field_count, &file->findings->err);
        if (!file->fields) return false;
        char *comma = strchr(field, ',');
        if (comma) *comma = '.';
        bool numeric = text_float(text_unquote(field), &file->fields[file->field_count++]);
        commas |= comma != nullptr;
        if (numeric) continue;
        char detail[48];
        snprintf(detail, sizeof detail, "field %d is not a number", file->field_count);
        return found(file, FAULT_FORM, detail);
    }
    if (commas && file->field_count >= BOX_FIELDS) found(file, ODD_DECIMAL_COMMA);
    return true;
}

static bool is_whole(float number)
{
    return number == floorf(number);
}

static bool check_class(const LabelFile *file, float id)
{
    if (!is_whole(id)) return found(file, FAULT_FORM, "the class is not a whole number");
    Findings *findings = file->findings;
    findings->class_zero_seen |= id <= 0;
    findings->highest_class = max_int(findings->highest_class, (int)clamp_float(id, 0, 1 << 30));
    if (id >= 0 && id < (float)file->classes) return true;
    char detail[48];
    snprintf(detail, sizeof detail, "class %g", id);
    return found(file, FAULT_CLASS, detail);
}

static bool check_fractions(const LabelFile *file, const float *values, int count)
{
    if (*std::max_element(values, values + count) <= LABELS_LARGEST_FRACTION) return true;
    char detail[48] = "";
    if (file->sample->w) snprintf(detail, sizeof detail, "the image is %d x %d", file->sample->w, file->sample->h);
    return found(file, FAULT_PIXELS, detail);
}

// Whether the box is to be kept.
static bool check_box(const LabelFile *file, Box box)
{
    float size = min_float(box.w, box.h), low = min_float(box.x, box.y), high = max_float(box.x, box.y);
    if (size == 0) return found(file, ODD_ZERO_SIZE);
    if (size > 0 && low >= 0 && high <= 1) return true;
    char detail[48];
    snprintf(detail, sizeof detail, "%s %g", size < 0 ? "size" : "centre", size < 0 ? size : low < 0 ? low : high);
    return found(file, FAULT_RANGE, detail);
}

static bool same_truth(const Truth *a, const Truth *b)
{
    return a->box.x == b->box.x && a->box.y == b->box.y && a->box.w == b->box.w && a->box.h == b->box.h &&
           a->class_id == b->class_id;
}

static bool add_truth(LabelFile *file, Truth truth)
{
    for (int i = 0; i < file->truth_count; i++)
        if (same_truth(&file->truths[i], &truth)) return found(file, ODD_REPEATED);
    Box box = truth.box;
    float overhang = max_float(fabsf(box.x - 0.5f) + box.w / 2, fabsf(box.y - 0.5f) + box.h / 2) - 0.5f;
    if (overhang > QUIET_OVERHANG) found(file, ODD_OUTSIDE);
    Truth *truths = ARENA_GROW(file->scratch, Truth, file->truths, file->truth_count, &file->findings->err);
    if (!truths) return false;
    truths[file->truth_count++] = truth;
    file->truths = truths;
    return true;
}

static Box enclosing_box(const float *points, int count)
{
    float left = points[0], right = left, top = points[1], bottom = top;
    for (int i = 2; i < count; i += 2) {
        left = min_float(left, points[i]);
        right = max_float(right, points[i]);
        top = min_float(top, points[i + 1]);
        bottom = max_float(bottom, points[i + 1]);
    }
    return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
}

// A class followed by a box, or by a polygon.
static void take_shape(LabelFile *file, const float *fields, int count)
{
    const float *values = fields + 1;
    bool class_ok = check_class(file, fields[0]);
    if (!check_fractions(file, values, count - 1)) return;
    Box box = count == BOX_FIELDS ? Box{values[0], values[1], values[2], values[3]} : enclosing_box(values, count - 1);
    if (check_box(file, box) && class_ok) add_truth(file, {box, (int)fields[0]});
}

static bool reads_as_boxes(const float *fields, int count)
{
    for (int i = BOX_FIELDS; i < count; i += BOX_FIELDS)
        if (!is_whole(fields[i])) return false;
    return count % BOX_FIELDS == 0;
}

static void take_line(LabelFile *file, char *line)
{
    if (snprintf(file->excerpt, sizeof file->excerpt, "%s", line) >= (int)sizeof file->excerpt)
        memcpy(file->excerpt + sizeof file->excerpt - sizeof "...", "...", sizeof "...");
    if (!read_fields(file, line)) return;
    int count = file->field_count;
    bool boxes = reads_as_boxes(file->fields, count), polygon = count >= TRIANGLE_FIELDS && count % 2 == 1;
    if (boxes && polygon) {
        found(file, FAULT_AMBIGUOUS);
    } else if (boxes) {
        for (int i = 0; i < count; i += BOX_FIELDS) take_shape(file, file->fields + i, BOX_FIELDS);
    } else if (polygon) {
        found(file, ODD_POLYGON);
        take_shape(file, file->fields, count);
    } else {
        char detail[48];
        snprintf(detail, sizeof detail, "%d field%s instead of %d", count, count == 1 ? "" : "s", BOX_FIELDS);
        found(file, FAULT_FORM, detail);
    }
}

static void read_lines(LabelFile *file, const char *path)
{
    Error err = {};
    TextReader reader;
    if (text_open(&reader, path, &err)) {
        file->reader = &reader;
        bool empty = true;
        for (char *line; !failed(&err) && (line = text_next(&reader, &err)); empty = false) {
            take_line(file, line);
            if (file->truth_count > LABELS_MAX_BOXES)
                fail(&err, "%s:%d: more than the limit of %d boxes", text_show(path).text, reader.line,
                     LABELS_MAX_BOXES);
        }
        file->findings->empty_label_files += empty && !failed(&err);
        file->reader = nullptr;
        text_close(&reader);
    }
    if (failed(&err)) findings_add(file->findings, FAULT_LABELS_UNREADABLE, "%s", err.message);
}

static bool same_lines(const char *path_a, const char *path_b)
{
    Error err = {};
    TextReader a, b;
    if (!text_open(&a, path_a, &err)) return false;
    bool same = text_open(&b, path_b, &err);
    while (same) {
        const char *line_a = text_next(&a, &err), *line_b = text_next(&b, &err);
        if (!line_a && !line_b) break;
        same = line_a && line_b && strcmp(line_a, line_b) == 0;
    }
    text_close(&a);
    text_close(&b);
    return same && !failed(&err);
}

// Null if there is none.
static const char *find_label_file(const char *image_path, Arena *scratch, Findings *findings)
{
    Candidates candidates;
    if (!label_candidates(image_path, scratch, &candidates, &findings->err)) return nullptr;
    int first = candidates_find(&candidates);
    if (first < 0) {
        findings_add(findings, ODD_NO_LABEL_FILE, "%s: tried %s", text_show(image_path).text,
                     candidates_show(&candidates).text);
        return nullptr;
    }
    const char *path = candidates.paths[first];
    for (int i = candidates_find(&candidates, first + 1); i >= 0; i = candidates_find(&candidates, i + 1)) {
        if (same_lines(path, candidates.paths[i])) continue;
        findings_add(findings, ODD_TWO_LABEL_FILES, "%s and %s", text_show(path).text,
                     text_show(candidates.paths[i]).text);
        break;
    }
    return path;
}

void labels_read(Sample *sample, int classes, Arena *scratch, Findings *findings)
{
    const char *path = find_label_file(sample->path, scratch, findings);
    if (!path) return;
    LabelFile file = {};
    file.sample = sample;
    file.classes = classes;
    file.scratch = scratch;
    file.findings = findings;
    read_lines(&file, path);
    Truth *truths = ARENA_NEW(&findings->arena, Truth, file.truth_count, &findings->err);
    if (!truths) return;
    std::copy_n(file.truths, file.truth_count, truths);
    sample->truths = truths;
    sample->truth_count = file.truth_count;
}
