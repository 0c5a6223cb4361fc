// What `detector map -report` writes: a page, a CSV of the images, and a CSV of the labels that are probably wrong.
#pragma once

#include "metrics/examine.h"

struct MapReportPaths {
    const char *page, *images, *labels;
};

// Names the files, and makes sure that the folder takes them. A null folder is the working one.
bool map_report_prepare(const char *folder, Arena *arena, MapReportPaths *paths, Error *err);

// `weights` is the file that the model's parameters came from.
bool map_report_save(const MapReportPaths *paths, const Inference *run, const char *weights,
                     const Examination *examination, Error *err);
