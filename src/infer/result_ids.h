// What the result files call the images and the classes. No two images get one id.
#pragma once

#include "infer/result_files.h"

// One for each sample; null after an error. Only COCO's have a source.
const ImageId *result_ids(const Dataset *dataset, const ResultOptions *options, Arena *arena, Error *err);
