// `detect -save_labels -out_dir`: copies of the images with their detections, as a data set for labelling tools.
#pragma once

#include "base/atomic_folder.h"
#include "base/file.h"
#include "data/samples.h"
#include "infer/detections.h"

enum DatasetLayout { DATASET_YOLO = 1, DATASET_COCO };

struct DatasetOptions {
    const char *folder;  // must be new or empty, as it may hold labels that somebody has corrected
    DatasetLayout layout;
    const char *const *names;
    int classes;
};

// Start from zeros and end with dataset_writer_close, whatever failed in between. Nothing appears before the commit.
struct DatasetWriter {
    DatasetOptions options;
    AtomicFolder folder;
    AtomicFile json;  // COCO's, which gets each box at once and the images at the end
    bool numbered;    // as in Gallery
    Sample *images;   // those added so far, with their new file names
    int count;
    long long boxes;
    Arena arena;
};

// `images` are all that may be added.
bool dataset_writer_open(DatasetWriter *writer, const DatasetOptions *options, const Sample *images, int count,
                         Error *err);
bool dataset_writer_add(DatasetWriter *writer, const Sample *image, const Detections *found, Error *err);
bool dataset_writer_commit(DatasetWriter *writer, Error *err);
void dataset_writer_close(DatasetWriter *writer);
