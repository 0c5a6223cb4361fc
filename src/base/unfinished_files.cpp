#include "base/unfinished_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <atomic>

// Far more than a command has open at once. One beyond that would be left for the rerun, as after `kill -9`.
constexpr int MAX_UNFINISHED = 64;

// A handler can reach nothing but globals, and can take no lock. Whoever makes an entry BUSY has its path to itself.
constexpr pid_t FREE = 0, BUSY = -1;
static struct {
    std::atomic<pid_t> thread;
    char path[PATH_MAX];
} entries[MAX_UNFINISHED];

int unfinished_add(const char *path)
{
    for (int i = 0; i < MAX_UNFINISHED; i++) {
        pid_t expected = FREE;
        if (!entries[i].thread.compare_exchange_strong(expected, BUSY)) continue;
        snprintf(entries[i].path, PATH_MAX, "%s", path);
        entries[i].thread = gettid();
        return i + 1;
    }
    return 0;
}

void unfinished_forget(int ticket)
{
    if (!ticket) return;
    pid_t thread = entries[ticket - 1].thread;
    if (thread != BUSY) entries[ticket - 1].thread.compare_exchange_strong(thread, FREE);
}

bool unfinished_has(const char *path)
{
    pid_t own = gettid();
    for (const auto &entry : entries)
        if (entry.thread == own && strcmp(entry.path, path) == 0) return true;
    return false;
}

bool unfinished_remove_all()
{
    bool any = false;
    for (auto &entry : entries) {
        if (entry.thread.exchange(BUSY) <= FREE) continue;
        remove_tree(entry.path);
        any = true;
    }
    return any;
}

// By system calls alone, since readdir and nftw allocate.
static bool remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) return true;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) return false;
    alignas(dirent64) char listing[2048];
    for (ssize_t size; (size = getdents64(folder, listing, sizeof listing)) > 0;)
        for (ssize_t at = 0; at < size; at += ((const dirent64 *)(listing + at))->d_reclen) {
            const char *inner = listing + at + offsetof(dirent64, d_name);
            if (strcmp(inner, ".") != 0 && strcmp(inner, "..") != 0) remove_at(folder, inner);
        }
    close(folder);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool remove_tree(const char *path)
{
    return remove_at(AT_FDCWD, path);
}
