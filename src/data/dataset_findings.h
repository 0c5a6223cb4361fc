// What the check of a list finds, and how it is told.
#pragma once

#include "data/error_summary.h"
#include "data/label_format.h"
#include "data/samples.h"

// An error stops the command, or costs the image under -skip_bad.
enum FindingKind {
    ERROR_IMAGE_MISSING,
    ERROR_IMAGE_UNREADABLE,
    ERROR_LABELS_UNREADABLE,
    ERROR_LABELS_UNREAD,
    ERROR_TWO_LABEL_FILES,
    ERROR_FORM,
    ERROR_EXTRA_COLUMNS,
    ERROR_CORNERS,
    ERROR_AMBIGUOUS,
    ERROR_CLASS,
    ERROR_NO_LABEL,
    ERROR_TWO_LABELS,
    ERROR_PIXELS,
    ERROR_RANGE,
    WARNING_BESIDE_LIST,
    WARNING_NO_LABEL_FILE,
    WARNING_DECIMAL_COMMA,
    WARNING_POLYGON,
    WARNING_OUTSIDE,
    WARNING_ZERO_SIZE,
    WARNING_REPEATED,
    FINDING_COUNT
};

// Start from `Findings findings = {};`. It belongs to one thread at a time.
struct Findings {
    Arena arena;  // holds the places, and the paths and ground truths of the samples
    Error err;    // only for what is not the user's doing: a lack of memory
    ErrorSummary summaries[FINDING_COUNT];
    int64_t errors;
    int rotated, empty_label_files;
    FormatVotes formats;
    bool class_zero_seen;
    int highest_class;
};

void findings_add(Findings *findings, FindingKind kind, const char *format, ...) PRINTF_LIKE(3);

// Appends `later` and takes over its memory.
void findings_merge(Findings *findings, Findings *later);

// Warns of the odd things. The errors go to `err`, or become warnings too under `skip_bad`. False if the labels as a
// whole are in another format, which leaving out images does not cure.
bool findings_report(const Findings *findings, const Dataset *dataset, const DatasetRules *rules, Error *err);
