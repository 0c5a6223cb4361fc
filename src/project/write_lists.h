// A collection as the files that training reads: lists, names, the .data file, and labels where it has none of
// Darknet's.
#pragma once

#include "base/thread_pool.h"
#include "data/dataset.h"
#include "project/collection.h"

// Writes the lists into the folder `out`. Labels are found by their image's path, so an image with annotations or key
// points gets a link there, which takes its place in the collection, and a label file beside that.
bool lists_write(Collection *c, const char *out);

// The training images with their sizes and boxes. Errors are passed over, since the check tells of them later,
// except for class ids that have no name. A collection without classes gets as many as its labels need.
bool lists_survey(Collection *c, Pool *pool, Dataset *train, bool skip_bad);

// Writes model.names and model.data. `weights` may be null.
bool lists_describe(Collection *c, const char *out, const char *weights);
