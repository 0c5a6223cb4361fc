// For a collection with Darknet's labels, in which an image without a label file shows no object.
#pragma once

#include "project/collection.h"

// Finds each item's label file, and warns of labelled images that are no item.
bool backgrounds_find(Collection *c);

// An image whose labels lie unread somewhere in the data set is an error. Those of a folder in which nothing is
// labelled are left out, unless a list or the folder's name vouches for them.
bool backgrounds_check(Collection *c);
