// The files that `detector valid` writes for the VOC and COCO evaluation tools.
#pragma once

#include "base/file.h"
#include "infer/coco_ids.h"
#include "infer/detections.h"
#include "infer/result_spool.h"

enum ResultFormat { RESULTS_VOC, RESULTS_COCO };

// Reads the .data file's `eval`.
bool results_format(const DataFile *data, ResultFormat *format, Error *err);

struct ResultOptions {
    ResultFormat format;
    const char *folder;  // created if it is missing
    const char *name;    // null, or what replaces "comp4_det_test_" or "coco_results"
    int classes;
    const char *const *names;
    const char *coco_ids;  // null, or the file of ids that `init` wrote
};

struct Results {
    ResultFormat format;
    const Dataset *dataset;
    const ImageId *ids;  // per sample
    const char *folder;
    const char **paths;  // one per class for VOC, one in all for COCO
    int file_count;
    Spool spool;
    int64_t rows;
    int64_t omitted;  // detections of classes for which their image's JSON has no category
};

// After a success, end with results_commit or results_abandon. The old files stay until all new ones are complete.
bool results_open(Results *results, const Dataset *dataset, const ResultOptions *options, Arena *arena, Error *err);
bool results_add(Results *results, int sample, const Detections *found, Error *err);
bool results_commit(Results *results, Error *err);
void results_abandon(Results *results);
