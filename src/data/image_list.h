// The paths in a list file, or the images in a folder.
#pragma once

#include "data/samples.h"

constexpr int LIST_MAX_IMAGES = 10000000;

// Fills in each sample's path, as written, its line and its position. A folder is read as by walk_files.
bool list_read(const char *path, Arena *arena, Dataset *dataset, Error *err);

// By its extension. Formats that we cannot decode count too, so that such images are reported and not passed over.
bool named_like_image(const char *name);
