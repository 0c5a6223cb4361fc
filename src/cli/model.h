// What the commands that run a network share. Whatever can be checked without a device is checked first, because a
// GPU takes a while to start.
#pragma once

#include "cli/arguments.h"
#include "gpu/gpu.h"
#include "infer/detector.h"

// Start from `Model model = {};` and end with model_close, whatever failed in between.
struct Model {
    Arena arena;
    DataFile data;
    Network net;
    bool classifier;               // set by a classifier's commands before model_read
    const char **names, **labels;  // only a classifier has labels
    Dataset valid, difficult;
    Device *device;
    Detector *detector;
    ImageCache *image_cache;  // of `valid`
    bool quiet_cache;         // the command itself tells of images that do not decode
};

DeviceChoice choice_from_flags(const Arguments *arguments);

// Of the objects that `detector test` and `detector demo` report.
Thresholds thresholds_from_flags(const Arguments *arguments);

// Reads the operands DATA CFG WEIGHTS. DATA may be null.
bool model_read(Model *model, const Arguments *arguments, Error *err);

// Names the classes of a network that has no .data file; see model_names.h. `given` may be null.
bool model_find_names(Model *model, const char *given, const char *weights, Error *err);

// Fails if `path`, which `flag value` would write, is an operand, standard input, or a file that the .data file names.
bool model_spares_input(const Model *model, const Arguments *arguments, const char *flag, const char *value,
                        const char *path, Error *err);

// Reads the `valid` list and, if `labelled`, its labels and the difficult ones.
bool model_read_valid(Model *model, const Arguments *arguments, bool labelled, Error *err);

// Opens the device and a detector: for one image at a time, or, with an image cache, for one pass over `model->valid`.
bool model_start_single(Model *model, const Arguments *arguments, Error *err);
bool model_start_dataset(Model *model, const Arguments *arguments, Error *err);

void model_close(Model *model);
