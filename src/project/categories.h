// From the labels that XML and JSON files name to the classes of the model.
#pragma once

#include "project/collection.h"

constexpr int64_t CATEGORY_UNRANKED = INT64_MAX;

// One mention of a label: in a file's list of them, or on a box.
struct Category {
    const char *name;
    const char *id;  // COCO's, as JSON; else null
    int64_t rank;    // its id or its place in the list; CATEGORY_UNRANKED on a box
    const char *file;
    int line;
    int class_id;  // set by categories_number
};

// Until categories_number, the `class_id` of each annotation is an index into this table.
struct Categories {
    Category **items;
    int count;
};

// Those of an image from a COCO JSON, and of that file's categories.
struct SourceIds {
    const char *image;  // as JSON
    Categories categories;
};

// Copies the name, and returns the index; -1 after an error.
int categories_add(Categories *table, Collection *c, Category category);

// Appends the classes that the collection lacks, and gives each annotation its class.
bool categories_number(const Categories *table, Collection *c);
