#include "base/walk.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "base/text.h"

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_hidden(const FTSENT *entry)
{
    return entry->fts_level > FTS_ROOTLEVEL && (*entry->fts_name == '.' || strcmp(entry->fts_name, "lost+found") == 0);
}

static bool fail_reading(const char *path, int code, Error *err)
{
    return fail(err, "%s: cannot read: %s", text_show(path).text, strerror(code));
}

bool walk_files(const char *folder, FileVisit visit, void *context, Error *err)
{
    char *roots[] = {(char *)folder, nullptr};
    FTS *walk = fts_open(roots, FTS_LOGICAL, by_name);
    if (!walk) return fail_reading(folder, errno, err);
    bool wanted = true, whole = true;
    for (FTSENT *entry; wanted && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (is_hidden(entry))
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR)
            whole = fail_reading(entry->fts_path, entry->fts_errno, err);
        else if (kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS)
            wanted = visit(context, entry->fts_path);
    }
    fts_close(walk);
    return wanted && whole;
}
