// The files that come with the program or the library: cfg/ and data/.
#pragma once

#include "base/arena.h"

// The path of `file`, such as "data/coco.names": beside this code's own file, in share/darknet of its installation, or
// in the source tree of a build in build/NAME. If it is in none of them, the first.
const char *shipped_path(const char *file, Arena *arena, Error *err);

struct ShippedCfg {
    const char *path;
    const char *scaled_text;  // the file's text with the scale that the name asks for; null if it asks for none
};

// `name` is that of a file in cfg/, with or without ".cfg", or a family's with a scale, as in yolo11s and yolov5su.
bool shipped_find_cfg(const char *name, Arena *arena, ShippedCfg *cfg, Error *err);
