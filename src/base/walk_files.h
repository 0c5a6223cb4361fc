// The files in a folder and below it.
#pragma once

#include "base/error.h"

// `path` lasts for the call. False, after an error, ends the walk.
typedef bool (*FileVisit)(void *context, const char *path);

// Visits each folder's entries in the order of their names. Links are followed, and a broken one counts as a file.
// Hidden entries are passed over, as are the folders that operating systems leave, such as __MACOSX. A folder that
// cannot be read is an error, after which the walk goes on.
//
// However many links lead to a folder, it is entered `max_visits` times at most. If that is once, it is by its own
// path where the walk passes that.
bool walk_files(const char *folder, int max_visits, FileVisit visit, void *context, Error *err);

// The same for a lambda taking the path.
template <typename Visit>
bool walk_files(const char *folder, Visit visit, Error *err, int max_visits = 1)
{
    return walk_files(
        folder, max_visits, [](void *context, const char *path) { return (*(Visit *)context)(path); }, &visit, err);
}
