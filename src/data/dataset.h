// A list of images with their labels, checked.
#pragma once

#include "base/thread_pool.h"
#include "data/datafile.h"
#include "data/polygon.h"

struct Sample {
    const char *path;
    int line;  // in the list; 0 in a folder
    int w, h;  // upright, at full size
    const GroundTruth *gt_boxes;
    int gt_count;
    int position;                       // among the listed images, those left out included
    const Polygon *polygons = nullptr;  // null, or one for each ground truth; that of a plain box is empty
};

struct Dataset {
    const char *list;  // the list file, or the folder
    Sample *samples;
    int count;
    int listed;  // the count before any were left out
};

struct DatasetRules {
    ClassCount classes;
    const char *const *names;
    bool labelled;                        // false: label files are not read
    bool skip_bad;                        // leave out invalid images with a warning, instead of failing
    const char *const *labels = nullptr;  // a classifier's, which take the place of label files
};

// Reads the list that `entry` of the .data file names (`key` is its name there), each image's header and each label
// file, and reports all errors in one go. Pixels are checked by the image cache that decodes them.
bool dataset_read(const DataFile *data, const char *key, DataEntry entry, const DatasetRules *rules, Pool *pool,
                  Arena *arena, Dataset *dataset, Error *err);

// Reads the labels of the `difficult` list, whose n-th line belongs to the n-th image listed for `valid`; the images
// that it names need not exist. `difficult` gets a sample for each that `valid` has kept, in the same order, or none
// if the .data file has no such entry.
bool dataset_read_difficult(const DataFile *data, const Dataset *valid, const DatasetRules *rules, Pool *pool,
                            Arena *arena, Dataset *difficult, Error *err);

// Removes the samples whose path a check has set to null.
void dataset_drop_pathless(Dataset *dataset);

int64_t dataset_box_count(const Dataset *dataset);
