#include "data/image_list.h"

#include "base/file.h"
#include "base/text.h"
#include "base/walk_files.h"

static bool add_image(Dataset *dataset, const char *path, int line, Arena *arena, Error *err)
{
    if (dataset->count == LIST_MAX_IMAGES)
        return fail(err, "%s: more than the limit of %d images", dataset->list, LIST_MAX_IMAGES);
    Sample sample = {};
    sample.path = arena_strdup(arena, path, err);
    sample.line = line;
    sample.position = dataset->count;
    dataset->listed++;
    return sample.path && arena_append(arena, &dataset->samples, &dataset->count, sample, err);
}

bool named_like_image(const char *name)
{
    return path_has_extension(name,
                              {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo",  ".png",  ".bmp",  ".ppm",  ".pgm", ".pnm",
                               ".gif", ".webp", ".tga", ".tif",  ".tiff", ".heic", ".heif", ".avif", ".jp2", ".jxl"});
}

bool list_read(const char *path, Arena *arena, Dataset *dataset, Error *err)
{
    *dataset = {};
    dataset->list = path;
    auto take_file = [&](const char *file) {
        return !named_like_image(file) || add_image(dataset, file, 0, arena, err);
    };
    auto take_line = [&](char *text, int line) {
        text = text_drop_empty_cells(text);
        return !*text || add_image(dataset, text_unquote(text), line, arena, err);
    };
    return folder_exists(path) ? walk_files(path, take_file, err) : text_for_each_line(path, err, take_line);
}
