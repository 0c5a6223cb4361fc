// A classifier's labels: an image has the class whose label occurs in its path.
#pragma once

#include "data/samples.h"

struct Findings;

// One label and one name per class, from the entries `labels` and `names`. Either stands in for the other.
bool classes_read(const DataFile *data, ClassCount classes, Arena *arena, const char ***labels, const char ***names,
                  Error *err);

// Gives `sample` its one ground truth, in the arena of `findings`. `place` is where it is listed. The first
// `shared_length` bytes of its path are those of every image in the list, so a label there yields to a later one.
void classes_assign(Sample *sample, const char *place, size_t shared_length, const DatasetRules *rules, Arena *scratch,
                    Findings *findings);
