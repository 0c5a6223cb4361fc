// A file with the name of a class on each line.
#pragma once

#include "base/arena.h"

struct NameList {
    const char **names;
    int count;
};

// A line in double quotes is a name as it stands. Numbered lines and tables are refused. So are a blank line and what
// looks like a heading, as either may shift the ids, unless there are exactly `classes` names; that is 0 if unknown.
bool names_file_read(const char *path, Arena *arena, NameList *list, Error *err, int classes = 0);

// So that they read back the same. No name may be empty, or hold a line break.
bool names_file_write(const char *path, const char *const *names, int count, Error *err);
