// A file with the name of a class on each line, as people write it or export it from a table.
#pragma once

#include "base/arena.h"

struct NameList {
    const char **names;
    int count;
    int blank_line;  // the first one that has a name after it and may stand for a class; else 0
};

// Numbers beside the names give their order, and are no part of them. A line in double quotes is a name as it stands.
bool names_file_read(const char *path, Arena *arena, NameList *list, Error *err);

// So that they read back the same. No name may be empty, or hold a line break.
bool names_file_write(const char *path, const char *const *names, int count, Error *err);
