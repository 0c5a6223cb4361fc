// The figures of a run, iteration by iteration, and the CSV file that keeps them. docs/report.md has the format.
#pragma once

#include <stdio.h>

#include "base/arena.h"

struct HistoryRow {
    int iteration;
    uint64_t images;
    double seconds;
    float rate, loss, average_loss;  // a loss is NaN where there is none
};

struct HistoryScore {
    int iteration;
    double value;
    const char *metric;  // printable ASCII without commas or quotes; scores compare only where it is the same
};

// Both arrays are in the order of the iterations. They only grow, in an arena, so a copy of this struct can be read by
// one thread while another adds to the original.
struct RunHistory {
    HistoryRow *rows;
    HistoryScore *scores;
    int row_count, score_count;
};

// Reads the file's rows up to iteration `last`. After an error `h` holds those before it. Version 1 did not name
// its metric, so its scores get `first_metric`.
bool history_read(RunHistory *h, const char *path, int last, const char *first_metric, Arena *arena, Error *err);

// Start from zeros and the path.
struct HistoryFile {
    const char *path;
    int rows;            // that it holds
    long last_position;  // where the last of them starts
};

// Brings the file up to date. The first call replaces it; later ones write from its last row on, which may have got a
// score since. A call after a failure makes up for it.
bool history_write(const RunHistory *h, HistoryFile *file, Error *err);
