#include "data/list.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static bool add_image(Dataset *dataset, const char *path, int line, Arena *arena, Error *err)
{
    if (dataset->count == LIST_MAX_IMAGES)
        return fail(err, "%s: more than the limit of %d images", dataset->list, LIST_MAX_IMAGES);
    Sample sample = {};
    sample.path = arena_printf(arena, err, "%s", path);
    sample.line = line;
    sample.position = dataset->count;
    dataset->samples = ARENA_GROW(arena, Sample, dataset->samples, dataset->count, err);
    if (!sample.path || !dataset->samples) return false;
    dataset->samples[dataset->count++] = sample;
    dataset->listed = dataset->count;
    return true;
}

static bool read_lines(Dataset *dataset, Arena *arena, Error *err)
{
    TextReader reader;
    if (!text_open(&reader, dataset->list, err)) return false;
    bool ok = true;
    for (char *line; ok && (line = text_next(&reader, err));) {
        line = text_drop_empty_cells(line);
        if (*line) ok = add_image(dataset, text_unquote(line), reader.line, arena, err);
    }
    text_close(&reader);
    return ok && !reader.broken;
}

bool named_like_image(const char *name)
{
    static const char *const extensions[] = {".jpg", ".jpeg", ".jfif", ".png", ".bmp",  ".ppm",  ".pgm",
                                             ".gif", ".tga",  ".webp", ".tif", ".tiff", ".heic", ".avif"};
    for (const char *extension : extensions)
        if (strcasecmp(path_extension(name), extension) == 0) return true;
    return false;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool read_folder(Dataset *dataset, Arena *arena, Error *err)
{
    char *roots[] = {(char *)dataset->list, nullptr};
    FTS *walk = fts_open(roots, FTS_LOGICAL, by_name);
    if (!walk) return fail(err, "%s: cannot read: %s", dataset->list, strerror(errno));
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level > FTS_ROOTLEVEL && *entry->fts_name == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR)
            ok = fail(err, "%s: cannot read: %s", text_show(entry->fts_path).text, strerror(entry->fts_errno));
        else if ((kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS) && named_like_image(entry->fts_name))
            ok = add_image(dataset, entry->fts_path, 0, arena, err);
    }
    fts_close(walk);
    return ok;
}

bool list_read(const char *path, Arena *arena, Dataset *dataset, Error *err)
{
    *dataset = {};
    dataset->list = path;
    return folder_exists(path) ? read_folder(dataset, arena, err) : read_lines(dataset, arena, err);
}
