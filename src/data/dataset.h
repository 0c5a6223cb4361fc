// Reads and checks a list of images with their labels.
#pragma once

#include "base/thread_pool.h"
#include "data/samples.h"

// Reads the list that `entry` of the .data file names (`key` is its name there), each image's header and each label
// file, and reports all errors in one go. Pixels are checked by the image cache that decodes them.
bool dataset_read(const DataFile *data, const char *key, DataEntry entry, const DatasetRules *rules, Pool *pool,
                  Arena *arena, Dataset *dataset, Error *err);

// Reads the labels of the `difficult` list, whose n-th line belongs to the n-th image listed for `valid`; the images
// that it names need not exist. `difficult` gets a sample for each that `valid` has kept, in the same order, or none
// if the .data file has no such entry.
bool dataset_read_difficult(const DataFile *data, const Dataset *valid, const DatasetRules *rules, Pool *pool,
                            Arena *arena, Dataset *difficult, Error *err);
