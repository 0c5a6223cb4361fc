// Each rank scores a shard of the validation images. These add the shards up, on every rank; all ranks call them.
#pragma once

#include "dist/ranks.h"
#include "metrics/accuracy.h"
#include "metrics/error_analysis.h"
#include "metrics/iou_sweep.h"

// This rank's images, which may be none.
bool eval_take_shard(const Dataset *whole, const Ranks *ranks, Arena *arena, Dataset *shard, Error *err);

bool eval_reduce_map(Ranks *ranks, const Dataset *whole, MapAccumulator *accumulator, ErrorAnalysis *analysis,
                     Error *err);
bool eval_reduce_sweep(Ranks *ranks, IouSweep *sweep, Error *err);
void eval_reduce_accuracy(Ranks *ranks, Accuracy *accuracy);
