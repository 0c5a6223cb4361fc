// Several files that must appear together or not at all. They are written into a hidden folder inside their own, by
// any means, and moved up when all are there.
//
// A failure, SIGINT, SIGTERM or SIGHUP leaves the old files as they were, and nothing else. `kill -9` leaves the
// hidden folder, which the next run clears away. It may also cut the moves short, but never so that old files lie
// beside new ones.
#pragma once

#include <stdio.h>

#include "base/error.h"

constexpr char PART_FOLDER[] = ".darknet-part";

struct AtomicFolder {
    char path[4096];   // the user's folder
    char aside[4096];  // where the new files go until the commit
    FILE *lock;        // null unless it is open
    bool created;      // the user's folder, which a failure then removes again
    int ticket;
};

// Creates `path` and its parents if need be. Writers of one folder take turns, and wait ten seconds at most.
bool atomic_folder_open(AtomicFolder *folder, const char *path, Error *err);

// Each new file replaces the old one of its name. An old folder is never replaced, and other files are left alone.
bool atomic_folder_commit(AtomicFolder *folder, Error *err);

// Does nothing to one that is all zeros, committed or abandoned.
void atomic_folder_abandon(AtomicFolder *folder);
