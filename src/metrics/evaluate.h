// Scoring a detector on a labelled set, for `detector map` and for training.
#pragma once

#include "infer/inference.h"
#include "metrics/coco_eval.h"
#include "metrics/error_analysis.h"
#include "metrics/iou_sweep.h"

// Those of result files, and of COCO's figures. They are Darknet's, so that scores compare.
constexpr Thresholds VALID_THRESHOLDS = {0.001f, 0.6f, LIST_EVERY_CLASS};

// `image_cache` holds the images of `dataset`. `analysis` and `sweep` may be null.
bool evaluate_into(Detector *detector, ImageCache *image_cache, const Dataset *dataset, MapAccumulator *accumulator,
                   ErrorAnalysis *analysis, Error *err, IouSweep *sweep = nullptr);

// The same from start to end, after inference_start_dataset. The result lies in the model's arena.
bool evaluate_map(Inference *run, const MapOptions *options, MapResult *result, Error *err);

// The difficult boxes stand for COCO's crowds.
bool evaluate_coco(Inference *run, CocoResult *result, Error *err);
