// Whole files and folders.
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"

// A file that takes its name only once it is complete and synced. Until then it has none, so nothing is left of it
// however the process ends. Where the file system has no such files (NFS, WSL's Windows drives, FAT) it is `path`.part,
// which a signal removes, and which the next writer takes over after `kill -9`. A device or a pipe is written directly.
struct AtomicFile {
    FILE *stream;
    char path[4096];
    char aside[4096];  // empty for a device or a pipe
    bool named;        // it lies at `aside`
    int ticket;
};

bool atomic_open(AtomicFile *file, const char *path, Error *err);

// Reports any earlier write error too. After a failure the old file is intact and nothing is left aside.
bool atomic_commit(AtomicFile *file, Error *err);
void atomic_abandon(AtomicFile *file);

// Writes a whole file in that way: by write(stream), which reports any error of its own in `err`, or from memory.
template <typename Write>
bool file_save(const char *path, Error *err, Write write)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    write(file.stream);
    if (!failed(err)) return atomic_commit(&file, err);
    atomic_abandon(&file);
    return false;
}
bool file_write(const char *path, const void *data, size_t size, Error *err);

// "PATH: cannot ACTION: CAUSE", for an errno. Returns false.
bool file_fail(const char *path, const char *action, int code, Error *err);

// Creates or empties a file, and locks it where the file system has locks. It waits ten seconds at most for another
// holder, who may remove or rename the file. Null, with errno, on failure.
FILE *file_open_locked(const char *path);

// A path that leads this process to an open file, whether that has a name or not.
struct DescriptorPath {
    char text[32];
};
DescriptorPath file_descriptor_path(FILE *stream);

// Makes a rename to `path` survive a power loss. Some file systems cannot, and the file is whole either way.
void sync_folder_of(const char *path);

// Whether an open file is still the one at `path`, which another process may have replaced or removed.
bool file_still_named(int descriptor, const char *path);

// Reads a file of at most `limit` bytes; a NUL follows the last one.
bool file_read(const char *path, size_t limit, Arena *arena, char **data, size_t *size, Error *err);

bool file_exists(const char *path);  // a folder counts too
bool folder_exists(const char *path);

// Whether the folder can be read, and `visit` accepts the names of all its entries.
template <typename Visit>
bool folder_for_each(const char *path, Visit visit)
{
    DIR *folder = opendir(path);
    if (!folder) return false;
    bool accepted = true;
    for (const dirent *entry; accepted && (entry = readdir(folder));)
        accepted = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 || visit(entry->d_name);
    closedir(folder);
    return accepted;
}

// Whether both name one file or folder, through whatever links. Devices and pipes never count.
bool file_same(const char *a, const char *b);

// Where to keep a file that is about to be replaced: the first of `path`.bak, `path`.bak2 and so on that is free.
const char *file_backup_path(const char *path, Arena *arena, Error *err);

// Creates the folder and its parents, and proves that a file can be written into it.
bool folder_prepare(const char *path, Error *err);
