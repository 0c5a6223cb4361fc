// Finds the labels that a detector contradicts, and ranks them by how rarely it does so.
#pragma once

#include "metrics/map.h"

enum LabelFault { FAULT_WRONG_CLASS, FAULT_MISSING_BOX, FAULT_MISPLACED_BOX, LABEL_FAULTS };

struct LabelFinding {
    LabelFault fault;
    const Sample *sample;
    const GroundTruth *label;  // null for a missing box
    Detection detection;       // what the detector has there
    float evidence;            // its score, less the detector's score for the label as it is
    float reliability;         // of such evidence for this class and fault, from 0 to 1
};

// A label that the detector confirms.
struct Agreement {
    int class_id;
    float score;
};

// Start from zeros, set the options, and free `arena` whatever the outcome.
struct LabelReview {
    Arena arena;
    MapOptions options;  // only evidence above `thresh` counts
    LabelFinding *findings;
    size_t finding_count;
    Agreement *agreements;
    size_t agreement_count;
};

// `difficult` may be null. The sample must outlive the review.
bool review_add(LabelReview *review, const Detections *found, const Sample *sample, const Sample *difficult,
                Error *err);

// Sets each finding's reliability, and puts the most reliable first.
bool review_rank(LabelReview *review, Error *err);
