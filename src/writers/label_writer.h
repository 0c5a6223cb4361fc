// `detector test -save_labels`: detections as a label file.
#pragma once

#include "base/error.h"
#include "infer/detections.h"

// Writes each box, clipped to the image and with its best class, to where the image's labels are read from. If it has
// other labels already, in whatever form, they stay and `*kept` is set. With `overwrite` they are replaced after a copy
// to .bak, or to .bak2 and so on if that exists, so that no run destroys what an earlier one kept.
bool labels_save(const char *image_path, const Detections *found, bool overwrite, bool *kept, Error *err);
