// Lists that lie in a data set and state its split by their names, as train.txt and val_files.txt do.
#pragma once

#include "project/collection.h"

// Adds their images.
bool split_lists_add(Collection *c);

// For items from XML or JSON files: if none has a split, gives them that of the lists.
bool split_lists_apply(Collection *c);

// If no item is for validation, and other files such as val.csv or instances_val.json hold out labelled ones, follows
// those files.
bool split_references_apply(Collection *c);

// For items from lists or a description: if none is for validation, adds those that a list or a folder beside the
// training images holds out.
bool split_lists_complete(Collection *c);
