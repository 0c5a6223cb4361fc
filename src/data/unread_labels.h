// Labels that an image has under a name, in a place or in a format that is not read.
#pragma once

#include "base/arena.h"

// For an image without a label file: a file that describes objects in it, or null. Null also if memory runs out.
const char *unread_labels_find(const char *image_path, Arena *arena, Error *err);
