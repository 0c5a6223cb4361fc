// The files in a folder and below it.
#pragma once

#include "base/error.h"

// `path` lasts for the call. False, after a fault, ends the walk.
typedef bool (*FileVisit)(void *context, const char *path);

// Visits each folder's entries in the order of their names. Links are followed, and a broken one counts as a file.
// Hidden entries are passed over, as is a disk's lost+found. A folder that cannot be read is a fault, after which the
// walk goes on.
bool walk_files(const char *folder, FileVisit visit, void *context, Error *err);

// The same for a lambda taking the path.
template <typename Visit>
bool walk_files(const char *folder, Visit visit, Error *err)
{
    return walk_files(
        folder, [](void *context, const char *path) { return (*(Visit *)context)(path); }, &visit, err);
}
