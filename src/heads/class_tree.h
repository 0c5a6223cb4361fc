// The files that a head's `tree` and `map` name. Each becomes an array of constants.
#pragma once

#include "layers/layer.h"

// A tree has these numbers for each class: its parent, which comes before it, or -1; and the range of its siblings.
enum { TREE_PARENT, TREE_FIRST, TREE_END, TREE_ENTRIES };

// They return the array; NO_PARAM for an absent key, and after an error.
int tree_read(const Layer *l, Section *s, Parser *parser, int classes);
int map_read(const Layer *l, Section *s, Parser *parser, int classes);
