// `detector test -save_labels`: detections as a label file.
#pragma once

#include "base/error.h"
#include "detect/detections.h"

// Writes each box with its best class. Different labels that were there before are first copied to `path`.bak, or to
// .bak2 and so on if that exists, so that no run destroys what an earlier one kept.
bool labels_replace(const char *path, const Detections *found, Error *err);
