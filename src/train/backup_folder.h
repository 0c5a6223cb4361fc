// The backup folder, in which a run owns the names <cfg's stem>_<tag>.weights and .state, and <stem>_metrics.csv.
// The first cfg to use it has chart.png and report.html, and any other <stem>_chart.png and <stem>_report.html.
#pragma once

#include <limits.h>

#include "data/datafile.h"
#include "report/report.h"

struct Backup {
    const char *folder, *stem;
    const char *lock_path;  // null unless the lock is held
    int lock;
    ReportPaths reports;
};

// Proves that the folder can be written to, or made. It leaves nothing behind.
bool backup_check(const DataFile *data, Error *err);

// Creates the folder, and fails if another run is using it for a cfg of this name.
bool backup_open(Backup *backup, const DataFile *data, const char *cfg, Arena *arena, Error *err);
void backup_close(Backup *backup);

inline void backup_weights_path(const Backup *backup, const char *tag, char (&path)[PATH_MAX])
{
    snprintf(path, sizeof path, "%s/%s_%s.weights", backup->folder, backup->stem, tag);
}

// Moves the checkpoints that this run could overwrite, and that are not its own, into a subfolder, and their metrics
// and report with them. The run starts from `weights`, which may be null, after `done` of `max_batches` iterations.
bool backup_make_way(const Backup *backup, const char *weights, int done, int max_batches, Error *err);

// Warns if the disk cannot hold that many more checkpoints.
void backup_expect(const Backup *backup, int checkpoints, size_t bytes_each);
