// The folder that `init` fills. Its files name each other by their full paths and are checked where they will stay, so
// they cannot be written aside. A marker says instead that the folder is unfinished.
//
// A failure or a signal leaves the folder as it was. `kill -9` leaves the marker, by which the next run starts over.
#pragma once

#include "base/arena.h"

struct OutFolder {
    const char *shown;  // as the user wrote it
    const char *path;   // absolute
    const char *marker;
    const char *made;  // what this run must remove if it does not finish
    int lock;          // the open marker
    int ticket;
};

// Writes nothing. The folder must lie outside the data set, and be new, empty or unfinished.
bool out_folder_choose(OutFolder *out, const char *path, const char *dataset, Arena *arena, Error *err);

// Creates or empties it. After success, call out_folder_close.
bool out_folder_open(OutFolder *out, Arena *arena, Error *err);
void out_folder_close(OutFolder *out, bool finished);
