// The files that come with the program: cfg/ and data/.
#pragma once

#include "base/arena.h"

// The folder, with its slash, that holds `file` (such as "cfg/coco.data"): the program's own, share/darknet of an
// installation, or the source tree of a build in build/NAME. If none does, the program's own.
const char *shipped_folder(const char *file, Arena *arena, Error *err);

// The path of data/coco.names there, whether or not it exists.
const char *shipped_coco_names(Arena *arena, Error *err);
