// Whether the boxes of XML and JSON files suit their images. An item that does not is left out, with a fault in
// `faulty`.
#pragma once

#include "init/collection.h"

// Keeps one item for each image, and warns of the images that have none.
bool annotations_match(Collection *c);

// Reads the images' sizes, fills in those that are not stated, and sets turned boxes upright.
void annotations_check(Collection *c);
