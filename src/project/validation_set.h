// A data set in any layout as the `valid` list of a model that exists.
#pragma once

#include "project/project.h"

struct ValidationSetOptions {
    const char *dataset;
    const char *cfg, *weights;  // of the model
    const Project *project;     // whose training images are left out; may be null
    bool skip_bad;
};

// Writes model.data and what it names into the empty `folder`, whose path is absolute. The list holds the data set's
// validation images, or all if it has no split. Its classes get the numbers that the model has for their names.
bool validation_set_write(const ValidationSetOptions *options, const char *folder, Error *err);
