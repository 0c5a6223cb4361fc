#include "data/findings.h"

#include <stdarg.h>

#include "data/paths.h"

struct Wording {
    const char *what, *outcome;  // a null outcome depends on the data
};

// In the order of FindingKind.
static const Wording WORDINGS[] = {
    {"listed images that do not exist", nullptr},
    {"images that cannot be read", "replace them, or take them off the list"},
    {"label files that cannot be read", "repair or delete them"},
    {"malformed label lines", "write one box a line, separated by blanks: class x_centre y_centre width height"},
    {"label lines that read both as a polygon and as several boxes", "write one box a line"},
    {"class ids out of range", nullptr},
    {"images whose path has no line of `labels` in it", "put each into a folder that is named after its class"},
    {"images with two labels in one name", "put each into a folder that is named after its class"},
    {"labels in pixels", "give the box's centre and size, and divide by the image's width and height"},
    {"impossible boxes", "a centre lies between 0 and 1, and a size is not negative"},
    {"images not found from the working folder", "those relative to the list are used"},
    {"images without a label file", nullptr},
    {"images with two label files that differ", "the first is used"},
    {"images with two labels in their path", "the later one is used"},
    {"label lines with decimal commas", "read as decimal points"},
    {"label lines with three or more x y pairs", "polygons were assumed, and their enclosing boxes are used"},
    {"boxes more than 1% outside their image", "training clips them"},
    {"boxes of zero size", "skipped"},
    {"boxes repeated in their file", "counted once"},
    {"images with more boxes than training takes", nullptr},
};
static_assert(COUNT_OF(WORDINGS) == FINDING_COUNT, "one wording per finding");

static bool is_fault(int kind)
{
    return kind <= FAULT_RANGE;
}

void findings_add(Findings *findings, FindingKind kind, const char *format, ...)
{
    char place[2048];
    place[0] = 0;
    va_list args;
    va_start(args, format);
    if (tally_has_room(&findings->tallies[kind])) vsnprintf(place, sizeof place, format, args);
    va_end(args);
    tally_add(&findings->tallies[kind], place, &findings->arena, &findings->err);
    findings->faults += is_fault(kind);
}

void findings_merge(Findings *findings, Findings *later)
{
    arena_adopt(&findings->arena, &later->arena);
    fail_with(&findings->err, &later->err);
    for (int kind = 0; kind < FINDING_COUNT; kind++) tally_merge(&findings->tallies[kind], &later->tallies[kind]);
    findings->faults += later->faults;
    findings->turned += later->turned;
    findings->empty_label_files += later->empty_label_files;
    findings->most_truths = max_int(findings->most_truths, later->most_truths);
    findings->class_zero_seen |= later->class_zero_seen;
    findings->highest_class = max_int(findings->highest_class, later->highest_class);
}

static void word_outcome(const Findings *findings, int kind, int listed, const DatasetRules *rules, char *text,
                         size_t size)
{
    ClassCount classes = rules->classes;
    bool from_one = !findings->class_zero_seen && findings->highest_class == classes.count;
    switch (kind) {
    case FAULT_IMAGE_MISSING:
        snprintf(text, size, "correct the list, or start from another working folder than %s", working_folder().text);
        break;
    case FAULT_CLASS:
        snprintf(text, size, "%s:%d says classes=%d, so the valid ids are 0 to %d%s", classes.cfg, classes.line,
                 classes.count, classes.count - 1, from_one ? "; these labels count from 1, but ids start at 0" : "");
        break;
    case ODD_NO_LABEL_FILE:
        snprintf(text, size, "these, %.3g%% of the list, count as background",
                 100.0 * (double)findings->tallies[kind].count / listed);
        break;
    case ODD_CROWDED:
        snprintf(text, size, "it uses %d of each; max=%d in the cfg's last head keeps them all", rules->max_truths,
                 findings->most_truths);
        break;
    default: snprintf(text, size, "%s", WORDINGS[kind].outcome);
    }
}

void findings_report(const Findings *findings, const Dataset *dataset, const DatasetRules *rules, Error *err)
{
    for (int kind = 0; kind < FINDING_COUNT; kind++) {
        if (findings->tallies[kind].count == 0) continue;
        char outcome[1024];
        word_outcome(findings, kind, dataset->listed, rules, outcome, sizeof outcome);
        tally_report(&findings->tallies[kind], text_show(dataset->list).text, WORDINGS[kind].what, outcome,
                     is_fault(kind) && !rules->skip_bad ? err : nullptr);
    }
}
