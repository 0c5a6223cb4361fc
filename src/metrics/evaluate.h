// Scoring a detector on a labelled set, for `detector map` and for training.
#pragma once

#include "infer/detector.h"
#include "metrics/coco_eval.h"
#include "metrics/error_analysis.h"

// Those of result files, and of COCO's figures. They are Darknet's, so that scores compare.
constexpr Thresholds VALID_THRESHOLDS = {0.001f, 0.6f};

// `image_cache` holds the images of `dataset`. `analysis` may be null.
bool evaluate_into(Detector *detector, ImageCache *image_cache, const Dataset *dataset, MapAccumulator *accumulator,
                   ErrorAnalysis *analysis, Error *err);

// The same from start to end. Only the result's per-class figures are taken from `arena`.
bool evaluate_map(Detector *detector, ImageCache *image_cache, const Dataset *dataset, int classes,
                  const MapOptions *options, Arena *arena, MapResult *result, Error *err);

// `difficult` is as in MapOptions; its boxes stand for COCO's crowds.
bool evaluate_coco(Detector *detector, ImageCache *image_cache, const Dataset *dataset, const Dataset *difficult,
                   int classes, CocoResult *result, Error *err);
