// Whole files and folders.
#pragma once

#include <stdio.h>

#include "base/path.h"

// A file that takes its name only once it is complete: written aside, synced, then renamed. Writers of one path
// take turns, and wait ten seconds at most. A device or a pipe is written directly.
struct AtomicFile {
    FILE *stream;
    char path[4096], aside[4096];
};

bool atomic_open(AtomicFile *file, const char *path, Error *err);

// Reports any earlier write error too. After a failure the old file is intact and nothing is left aside.
bool atomic_commit(AtomicFile *file, Error *err);
void atomic_abandon(AtomicFile *file);

// Makes a rename to `path` survive a power loss. Some file systems cannot, and the file is whole either way.
void sync_folder_of(const char *path);

// Whether an open file is still the one at `path`, which another process may have replaced or removed.
bool file_still_named(int descriptor, const char *path);

// Reads a file of at most `limit` bytes; a NUL follows the last one.
bool file_read(const char *path, size_t limit, Arena *arena, char **data, size_t *size, Error *err);

bool file_exists(const char *path);  // a folder counts too
bool folder_exists(const char *path);

// Whether both name one file or folder, through whatever links. Devices and pipes never count.
bool file_same(const char *a, const char *b);

// Where to keep a file that is about to be replaced: the first of `path`.bak, `path`.bak2 and so on that is free.
const char *file_backup_path(const char *path, Arena *arena, Error *err);

// Creates the folder and its parents, and proves that a file can be written into it.
bool folder_prepare(const char *path, Error *err);
