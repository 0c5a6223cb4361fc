// Data sets whose boxes are in XML or JSON files: PASCAL VOC, CVAT, COCO and LabelMe. An image whose annotations are
// invalid is left out, with an entry in the collection's `invalid`.
#pragma once

#include "project/collection.h"

// These need a scanned tree, and keep the classes that the collection has. The first sets `layout` only if the folder
// has such files. The second is for a file that the user names, and fails unless it is COCO's or CVAT's.
bool read_annotations(Collection *c);
bool read_annotation_file(Collection *c, const char *file);

// Keeps one item for each image, and tells of the images that have none.
bool annotations_match(Collection *c);

// Reads the images' sizes. Afterwards each box is upright, and within the item's `w` and `h`, which span the upright
// image.
void annotations_check(Collection *c);
