// The files of class names that lie in a data set.
#pragma once

#include "project/collection.h"

// Takes the classes from those nearest to the root, if there are any. They must agree.
bool read_names_files(Collection *c);

// For a collection with Darknet's labels. Labelling tools keep a file of names in each folder, and number the classes
// in the order in which they are first drawn there. So those above each label file must agree with the classes.
bool check_names_above_labels(Collection *c);
