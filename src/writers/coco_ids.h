// The file in which `init` records the ids of a COCO JSON, so that `valid` can write them. docs/formats.md describes
// it. An id is kept as JSON: a number, or a string with its quotes.
#pragma once

#include <stdio.h>

#include "data/dataset.h"

// `text` as a JSON string. Null, with an error, without memory.
const char *json_string(const char *text, Arena *arena, Error *err);

// The header comes once, and each source before its categories and images. `path` starts from the file's folder.
void coco_ids_write_header(FILE *file);
void coco_ids_write_source(FILE *file, const char *json);
void coco_ids_write_category(FILE *file, const char *id, int class_id);
void coco_ids_write_image(FILE *file, const char *id, const char *path);

struct CategoryId {
    int class_id;
    const char *id;
};

struct CocoSource {
    const char *json;
    CategoryId *categories;  // by class
    int category_count;
};

struct ImageId {
    const char *id;
    const CocoSource *source;
};

// Fills in `ids` for each sample, and fails if the file lacks one.
bool coco_ids_read(const char *path, const Dataset *dataset, int classes, Arena *arena, ImageId *ids, Error *err);

// Null if the source has no category for the class.
const char *coco_category_id(const CocoSource *source, int class_id);
