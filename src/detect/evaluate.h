// Scoring a detector on a labelled set, for `detector map` and for training.
#pragma once

#include "detect/detector.h"
#include "detect/map.h"

// `store` holds the images of `dataset`. Only the result's per-class figures are taken from `arena`.
bool evaluate_map(Detector *detector, Store *store, const Dataset *dataset, int classes, const MapOptions *options,
                  Arena *arena, MapResult *result, Error *err);
