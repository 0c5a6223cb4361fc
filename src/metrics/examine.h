// One pass over a labelled set that gives the mAP, the detector's mistakes, and those of the labels.
#pragma once

#include "infer/inference.h"
#include "metrics/error_analysis.h"

// Start from zeros, and end with examination_free.
struct Examination {
    ErrorAnalysis analysis;  // with its result, and an entry for each image
    LabelReview review;      // ranked
};

// After inference_start_dataset.
bool examine(Inference *run, const MapOptions *options, Examination *examination, Error *err);

void examination_free(Examination *examination);
