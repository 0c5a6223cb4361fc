// Inside PART_FOLDER, `lock` keeps writers apart, `new` is filled, and `old` receives what the commit replaces.
#include "base/atomic_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/unfinished_files.h"

struct JoinedPath {
    char text[PATH_MAX + NAME_MAX + 32];  // one that is too long stays too long
};

static JoinedPath join(const char *folder, const char *name)
{
    JoinedPath path;
    snprintf(path.text, sizeof path.text, "%.*s/%.*s", PATH_MAX + 24, folder, NAME_MAX, name);
    return path;
}

static JoinedPath hidden(const AtomicFolder *folder, const char *name)
{
    return join(join(folder->path, PART_FOLDER).text, name);
}

// The writer before us removes the hidden folder as it ends, perhaps just after we have found it there.
static FILE *take_lock(const AtomicFolder *folder)
{
    for (int tries = 3;; tries--) {
        if (mkdir(hidden(folder, "").text, 0777) != 0 && errno != EEXIST) return nullptr;
        FILE *lock = file_open_locked(hidden(folder, "lock").text);
        if (lock || errno != ENOENT || tries == 1) return lock;
    }
}

static bool open_folder(AtomicFolder *folder, const char *path, Error *err)
{
    if (snprintf(folder->aside, sizeof folder->aside, "%s/%s/new", path, PART_FOLDER) >= (int)sizeof folder->aside)
        return file_fail(path, "create the folder", ENAMETOOLONG, err);
    strcpy(folder->path, path);
    folder->created = !file_exists(path);
    if (!folder_prepare(path, err)) return false;
    folder->lock = take_lock(folder);
    if (!folder->lock) return file_fail(path, "write into the folder", errno, err);
    folder->ticket = unfinished_add(join(path, PART_FOLDER).text);
    for (const char *name : {"new", "old"})
        if (JoinedPath inner = hidden(folder, name); !remove_tree(inner.text) || mkdir(inner.text, 0777) != 0)
            return file_fail(path, "write into the folder", errno, err);
    return true;
}

bool atomic_folder_open(AtomicFolder *folder, const char *path, Error *err)
{
    *folder = {};
    if (open_folder(folder, *path ? path : ".", err)) return true;
    atomic_folder_abandon(folder);
    return false;
}

struct FolderEntries {
    dirent **items;
    int count;
};

// Moves those of the names that `from` has. Returns how many of the names it has dealt with.
static int move_all(FolderEntries names, const char *from, const char *to)
{
    for (int i = 0; i < names.count; i++) {
        const char *name = names.items[i]->d_name;
        if (rename(join(from, name).text, join(to, name).text) != 0 && errno != ENOENT) return i;
    }
    return names.count;
}

// All old files leave before the first new one comes.
static bool swap_files(const AtomicFolder *folder, FolderEntries names, Error *err)
{
    JoinedPath old = hidden(folder, "old");
    int left = move_all(names, folder->path, old.text);
    int came = left == names.count ? move_all(names, folder->aside, folder->path) : 0;
    if (came == names.count) return true;
    file_fail(join(folder->path, names.items[left < names.count ? left : came]->d_name).text, "write", errno, err);
    move_all({names.items, came}, folder->path, folder->aside);
    move_all({names.items, left}, old.text, folder->path);
    return false;
}

// A write that a network file system had accepted may fail only now.
static bool prepare_move(const AtomicFolder *folder, const char *name, Error *err)
{
    JoinedPath target = join(folder->path, name);
    if (folder_exists(target.text)) return file_fail(target.text, "write", EISDIR, err);
    int descriptor = open(join(folder->aside, name).text, O_RDONLY | O_CLOEXEC);
    int code = descriptor >= 0 && fsync(descriptor) != 0 && errno != EINVAL ? errno : 0;
    if (descriptor >= 0) close(descriptor);
    return code == 0 || file_fail(target.text, "write", code, err);
}

bool atomic_folder_commit(AtomicFolder *folder, Error *err)
{
    auto is_entry = [](const dirent *e) -> int { return strcmp(e->d_name, ".") != 0 && strcmp(e->d_name, "..") != 0; };
    FolderEntries names = {};
    names.count = scandir(folder->aside, &names.items, is_entry, alphasort);
    bool ok = names.count >= 0 || file_fail(folder->path, "write into the folder", errno, err);
    for (int i = 0; ok && i < names.count; i++) ok = prepare_move(folder, names.items[i]->d_name, err);
    ok = ok && uninterrupted([&] { return swap_files(folder, names, err); });
    for (int i = 0; i < names.count; i++) free(names.items[i]);
    free(names.items);
    if (ok) {
        sync_folder_of(join(folder->path, "").text);
        folder->created = false;
    }
    atomic_folder_abandon(folder);
    return ok;
}

void atomic_folder_abandon(AtomicFolder *folder)
{
    if (!folder->lock) return;
    for (const char *name : {"new", "old", "lock"}) remove_tree(hidden(folder, name).text);
    unfinished_forget(folder->ticket);
    fclose(folder->lock);  // first, since NFS keeps an open file in its folder under another name
    folder->lock = nullptr;
    rmdir(hidden(folder, "").text);
    if (folder->created) rmdir(folder->path);
}
