// Images that are listed more than once, and those that take another's labels.
#pragma once

#include "data/dataset.h"

// Both stay in the list: repeating a line is Darknet's way to give an image more weight.
bool repeats_warn(const Dataset *dataset, bool has_label_files, Error *err);
