#include "base/walk_files.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <initializer_list>

#include "base/file.h"

struct VisitedFolder {
    uint64_t id[2];  // device and inode
    int visits;
};

struct FolderWalk {
    int max_visits;
    char real_root[PATH_MAX];
    void *visited;  // a tsearch tree of VisitedFolder
    Arena arena;
};

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, sizeof VisitedFolder::id);
}

static bool is_hidden(const FTSENT *entry)
{
    if (entry->fts_level == FTS_ROOTLEVEL) return false;
    for (const char *name : {"lost+found", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"})
        if (strcmp(entry->fts_name, name) == 0) return true;
    return *entry->fts_name == '.';
}

static bool links_into_walk(const FolderWalk *walk, const FTSENT *entry)
{
    struct stat status;
    char real[PATH_MAX];
    size_t length = strlen(walk->real_root);
    return lstat(entry->fts_path, &status) == 0 && S_ISLNK(status.st_mode) && realpath(entry->fts_path, real) &&
           strncmp(real, walk->real_root, length) == 0 && real[length] == '/' && !strstr(real + length, "/.");
}

static bool may_enter(FolderWalk *walk, const FTSENT *entry, Error *err)
{
    if (walk->max_visits == 1 && links_into_walk(walk, entry)) return false;
    VisitedFolder *folder = ARENA_NEW(&walk->arena, VisitedFolder, 1, err);
    if (!folder) return false;
    *folder = {{entry->fts_statp->st_dev, entry->fts_statp->st_ino}, 0};
    VisitedFolder **known = (VisitedFolder **)tsearch(folder, &walk->visited, by_id);
    return known ? ++(*known)->visits <= walk->max_visits : fail_as(err, ERROR_MEMORY, "out of host memory");
}

bool walk_files(const char *folder, int max_visits, FileVisit visit, void *context, Error *err)
{
    FolderWalk walk = {max_visits, "", nullptr, {}};
    char *roots[] = {(char *)folder, nullptr};
    FTS *stream = realpath(folder, walk.real_root) ? fts_open(roots, FTS_LOGICAL, by_name) : nullptr;
    if (!stream) return file_fail(folder, "read", errno, err);
    Error own = {};
    bool wanted = true;
    for (FTSENT *entry; wanted && (entry = fts_read(stream));) {
        int kind = entry->fts_info;
        if (is_hidden(entry) || (kind == FTS_D && !may_enter(&walk, entry, &own)))
            fts_set(stream, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR)
            file_fail(entry->fts_path, "read", entry->fts_errno, &own);
        else if (kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS)
            wanted = visit(context, entry->fts_path);
    }
    fts_close(stream);
    tdestroy(walk.visited, [](void *) {});
    arena_free(&walk.arena);
    return failed(&own) ? fail_with(err, &own) : wanted;
}
