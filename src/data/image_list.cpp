#include "data/image_list.h"

#include "base/file.h"
#include "base/text.h"
#include "base/walk_files.h"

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
    return path_has_extension(name,
                              {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo",  ".png",  ".bmp",  ".ppm",  ".pgm", ".pnm",
                               ".gif", ".webp", ".tga", ".tif",  ".tiff", ".heic", ".heif", ".avif", ".jp2", ".jxl"});
}

static bool read_folder(Dataset *dataset, Arena *arena, Error *err)
{
    auto take = [&](const char *path) { return !named_like_image(path) || add_image(dataset, path, 0, arena, err); };
    return walk_files(dataset->list, take, err);
}

bool list_read(const char *path, Arena *arena, Dataset *dataset, Error *err)
{
    *dataset = {};
    dataset->list = path;
    return folder_exists(path) ? read_folder(dataset, arena, err) : read_lines(dataset, arena, err);
}
