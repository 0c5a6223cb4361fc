// What the files that a data set is not read from say of its images: CSV tables, and XML or JSON beside label files.
#pragma once

#include "project/collection.h"

struct ImageReference {
    FilePlace image;
    const char *file;
    Split split;
    bool has_boxes;  // in XML or JSON, of the collection's classes
};

// Sorted by image.
struct ImageReferences {
    ImageReference *begin, *end;
};

// Files that cannot be read say nothing.
ImageReferences references_read(Collection *c, const Tree *tree);

// The collection's items from `first` on.
ImageReferences references_from_items(Collection *c, int first);

ImageReferences references_to(ImageReferences all, const char *image);
