// The files that come with the program or the library: cfg/ and data/.
#pragma once

#include "base/arena.h"

// The path of `file`, such as "data/coco.names": beside this code's own file, in share/darknet of its installation, or
// in the source tree of a build in build/NAME. If it is in none of them, the first.
const char *shipped_path(const char *file, Arena *arena, Error *err);

// `name` if that is a file, or else the path of the shipped model of that name, given with or without ".cfg".
const char *shipped_find_cfg(const char *name, Arena *arena, Error *err);
