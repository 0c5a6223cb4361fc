// The flag -classes.
#pragma once

#include "infer/detections.h"
#include "model/model.h"

struct ClassFilter {
    const bool *wanted;  // by class; null for all
};

// `list` has names or numbers between commas, or is null.
bool class_filter_read(const char *list, Model *model, ClassFilter *filter, Error *err);

// `found` may then lie in the arena. What it pointed to is left alone.
bool class_filter_apply(ClassFilter filter, Detections *found, Arena *arena, Error *err);
