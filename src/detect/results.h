// The files that `detector valid` writes for the VOC and COCO evaluation tools.
#pragma once

#include "base/file.h"
#include "data/dataset.h"
#include "detect/detections.h"

enum ResultFormat { RESULTS_VOC, RESULTS_COCO };

// Reads the .data file's `eval`.
bool results_format(const DataFile *data, ResultFormat *format, Error *err);

struct ResultOptions {
    ResultFormat format;
    const char *folder;  // created if it is missing
    const char *name;    // null, or what replaces "comp4_det_test_" or "coco_results"
    int classes;
    const char *const *names;
};

struct Results {
    ResultFormat format;
    const Dataset *dataset;
    const char **ids;   // per sample
    AtomicFile *files;  // one per class for VOC, one in all for COCO
    int file_count;
    int64_t rows;
};

// After a success, end with results_commit or results_abandon.
bool results_open(Results *results, const Dataset *dataset, const ResultOptions *options, Arena *arena, Error *err);
void results_add(Results *results, int sample, const Detections *found);
bool results_commit(Results *results, Error *err);
void results_abandon(Results *results);
