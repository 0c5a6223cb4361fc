// The class names of a model that is given without a .data file. Neither a cfg nor weights hold any.
#pragma once

#include "net/network.h"

struct NameSources {
    const char *given;    // the user's own choice of a file, or null
    const char *weights;  // their name may tell that they are COCO's
    const char *coco;     // the file of COCO's names
};

struct ModelNames {
    const char *file;  // null if none was found; the classes are then named by their numbers
    const char **names;
};

// Takes the first of: the given file; X.names beside X.cfg; COCO's, for weights published for COCO; a .names file with
// as many classes, if it and the cfg are each the only one in their folder.
bool model_names_read(const Network *net, NameSources sources, Arena *arena, ModelNames *found, Error *err);
