// The .data file, and the class names that it points to.
#pragma once

#include "base/arena.h"

struct DataEntry {
    const char *value;  // null if the key is absent and has no default
    int line;
};

// Entries that name input files hold the path that was found: from the working folder, else from the .data file's.
struct DataFile {
    const char *path;
    DataEntry train, valid, difficult, names;
    DataEntry weights;                // to start training from, if the command names none
    DataEntry labels;                 // a classifier's: the words by which a path tells its class
    DataEntry coco_ids;               // the ids of the COCO JSON that `init` read
    DataEntry backup, results, eval;  // with their defaults: "backup", "results", "voc"
    DataEntry hint;                   // shown when a list is missing: how to get the data
    int classes;                      // 0 if absent, as are the next three
    int save_weights, save_last;      // intervals, in iterations
    int top;                          // how many of a classifier's best classes count
    int classes_line;
};

bool datafile_read(const char *path, Arena *arena, DataFile *data, Error *err);

// Fails unless the input that `entry` names is there. `key` is its name in the .data file.
bool datafile_require(const DataFile *data, const char *key, DataEntry entry, Error *err);

// The classes of a cfg, and where it states their number.
struct ClassCount {
    int count;
    const char *cfg;
    int line;
};

// One name per class. Without a `names` entry the classes are named by their numbers.
bool names_read(const DataFile *data, ClassCount classes, Arena *arena, const char ***names, Error *err);

// The same without a cfg: there are as many classes as the .data file's `classes` says, or else as it has names.
bool names_read_alone(const DataFile *data, Arena *arena, ClassCount *classes, const char ***names, Error *err);
