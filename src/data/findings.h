// What the check of a list finds, and how it is told.
#pragma once

#include "data/dataset.h"
#include "data/label_format.h"
#include "data/tally.h"

// A FAULT stops the command, or costs the image under -skip_bad. An ODD thing is a warning.
enum FindingKind {
    FAULT_IMAGE_MISSING,
    FAULT_IMAGE_UNREADABLE,
    FAULT_LABELS_UNREADABLE,
    FAULT_LABELS_UNREAD,
    FAULT_TWO_LABEL_FILES,
    FAULT_FORM,
    FAULT_EXTRA_COLUMNS,
    FAULT_CORNERS,
    FAULT_AMBIGUOUS,
    FAULT_CLASS,
    FAULT_NO_LABEL,
    FAULT_TWO_LABELS,
    FAULT_PIXELS,
    FAULT_RANGE,
    ODD_BESIDE_LIST,
    ODD_NO_LABEL_FILE,
    ODD_DECIMAL_COMMA,
    ODD_POLYGON,
    ODD_OUTSIDE,
    ODD_ZERO_SIZE,
    ODD_REPEATED,
    FINDING_COUNT
};

// Start from `Findings findings = {};`. It belongs to one thread at a time.
struct Findings {
    Arena arena;  // holds the places, and the paths and truths of the samples
    Error err;    // only for what is nobody's fault: a lack of memory
    ErrorSummary summaries[FINDING_COUNT];
    int64_t faults;
    int rotated, empty_label_files;
    FormatVotes formats;
    bool class_zero_seen;
    int highest_class;
};

void findings_add(Findings *findings, FindingKind kind, const char *format, ...) PRINTF_LIKE(3);

// Appends `later` and takes over its memory.
void findings_merge(Findings *findings, Findings *later);

// Warns of the odd things. The faults go to `err`, or become warnings too under `skip_bad`. False if the labels as a
// whole are in another format, which leaving out images does not cure.
bool findings_report(const Findings *findings, const Dataset *dataset, const DatasetRules *rules, Error *err);
