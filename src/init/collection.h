// A data set as it was found, in whichever layout: its images, its split and its class names.
#pragma once

#include "data/datafile.h"
#include "data/tally.h"
#include "init/tree.h"

// A box from an XML or JSON file, in pixels.
struct Annotation {
    double left, top, right, bottom;
    int class_id;
    bool difficult;
    int line;
    double degrees;  // by which it is turned about its centre, as CVAT allows
};

struct Item {
    const char *image;
    Split split;

    // Null if the image has Darknet's labels. Else the file that describes it, with the size and boxes that it states.
    const char *source;
    int line;
    double w, h;  // 0 if it states none
    Annotation *boxes;
    int box_count;
    const struct SourceIds *ids = nullptr;  // those of a COCO JSON
};

struct Collection {
    Arena arena;
    Error *err;
    Tree tree;
    const char *layout;  // for the user; null until one is recognised
    Item *items;
    int count;
    const char **names;
    int classes;                 // 0: the labels will tell
    const char *names_file;      // that the names came from, or null
    const char *difficult_list;  // the data set's own, for its own `valid` list
    FaultTally faulty;           // what -skip_bad may leave out
};

// `path` is the data set's folder, or the .data, YAML or JSON file that describes it. Nothing is written. Afterwards
// every item is for training or for validation, and the annotations' sizes are known. Free `arena` whatever the
// outcome.
bool collection_read(Collection *c, const char *path, uint64_t seed, bool skip_bad, Error *err);

// ---------------------------------------------------------------- for the layouts

// Each reads a file that describes the data set, or the folder. If it knows the layout it sets `layout`.
bool read_darknet_data(Collection *c, const char *file);
bool read_darknet_folder(Collection *c);
bool read_ultralytics(Collection *c, const char *file);
bool read_voc(Collection *c);
bool read_coco(Collection *c, const char *file);

// Whether a YAML file is sound and has nothing to do with the data set.
bool is_other_yaml(Collection *c, const char *file);

// The files of class names nearest to the root, and reading them, if there are any. They must agree.
Paths names_files(const Tree *tree);
bool read_names_files(Collection *c);

bool has_label_file(const char *image, Error *err);

// For a collection with Darknet's labels: tells of those in the tree that it does not use.
void warn_of_unused_labels(Collection *c);

bool collection_add(Collection *c, Item item);

// Adds the images of a list or a folder, which line `line` of `naming_file` calls `written`.
bool collection_add_list(Collection *c, const char *written, const char *naming_file, int line, Split split);

// Adds an item from an XML or JSON file, whose `image` is as that file writes it.
bool collection_add_annotated(Collection *c, Item item);

// Appends a class.
bool collection_add_class(Collection *c, const char *name);

// The number of the class with that name, which is appended if there is none; -1 after a fault.
int collection_class(Collection *c, const char *name);

// Notes a fault that concerns one image, and returns false.
bool collection_fault(Collection *c, const char *file, int line, const char *format, ...) PRINTF_LIKE(4);
