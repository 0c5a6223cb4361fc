// Known names are tried and no folder is listed, so the cost per image does not grow with the data set.
#include "data/unread_labels.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "data/paths.h"

constexpr size_t MAX_INSPECTED_BYTES = 64 * MIB;

static const char *const FOLDERS[] = {
    "labels",     "Labels", "LABELS", "label", "Label", "annotations", "Annotations", "ANNOTATIONS", "annotation",
    "Annotation", "ann",    "anno",   "txt",   "xml",   "json",        "labels_yolo", "yolo_labels"};
static const char *const SUFFIXES[] = {".txt", ".TXT", ".Txt", ".txt.txt", ".xml", ".XML", ".json", ".JSON", ".csv"};

// Converters write no label file for an annotation without objects, and photos have captions and metadata beside them.
static bool describes_objects(const char *path)
{
    Arena scratch = {};
    Error unreadable = {};
    char *text;
    size_t size;
    bool found = !file_read(path, MAX_INSPECTED_BYTES, &scratch, &text, &size, &unreadable);
    if (!found) {
        std::transform(text, text + size, text, [](unsigned char c) { return (char)tolower(c); });
        *std::remove(text, text + size, 0) = 0;  // UTF-16
        const char *first = std::find_if(text, text + strlen(text), [](unsigned char c) { return isalnum(c); });
        found = path_has_extension(path, {".txt", ".csv"}) && isdigit((unsigned char)*first);
        for (const char *word : {"<object>", "<object ", "<box ", "<polygon", "xmin", "\"points\"", "\"bbox\"",
                                 "\"box2d\"", "\"boundingbox\"", "\"coordinates\""})
            found = found || strstr(text, word);
    }
    arena_free(&scratch);
    return found;
}

struct Search {
    const char *names[4];  // the image's stem, also in either case, and its whole name
    Arena *arena;
    Error *err;
};

static const char *find_in(const Search *search, const char *folder)
{
    if (!folder || !folder_exists(folder)) return nullptr;
    for (const char *name : search->names) {
        if (name != search->names[0] && strcmp(name, search->names[0]) == 0) continue;
        for (const char *suffix : SUFFIXES) {
            const char *path = arena_printf(search->arena, search->err, "%s/%s%s", folder, name, suffix);
            if (path && file_exists(path) && describes_objects(path)) return path;
        }
    }
    return nullptr;
}

// In the folders for labels below the first `length` bytes of `folder`: directly, and in their subfolder `below`.
static const char *find_below(const Search *search, const char *folder, size_t length, const char *below)
{
    for (const char *name : FOLDERS) {
        const char *labels = arena_printf(search->arena, search->err, "%.*s/%s", (int)length, folder, name);
        if (!labels || !folder_exists(labels)) continue;
        const char *found = find_in(search, labels);
        if (!found && *below) found = find_in(search, arena_printf(search->arena, search->err, "%s%s", labels, below));
        if (found) return found;
    }
    return nullptr;
}

static const char *in_case(const char *stem, int (*change)(int), Arena *arena, Error *err)
{
    char *copy = stem ? arena_printf(arena, err, "%s", stem) : nullptr;
    if (copy) std::transform(copy, copy + strlen(copy), copy, [=](unsigned char c) { return (char)change(c); });
    return copy;
}

// `image` is absolute.
static const char *find_near(const char *image, Arena *arena, Error *err)
{
    const char *stem = path_stem(image, arena, err), *name = path_name(image);
    Search search = {{stem, in_case(stem, tolower, arena, err), in_case(stem, toupper, arena, err), name}, arena, err};
    const char *folder = arena_printf(arena, err, "%.*s", (int)(name - image - 1), image);
    if (!folder || !search.names[1] || !search.names[2]) return nullptr;
    const char *own = strrchr(folder, '/'), *images = last_images_folder(image);
    const char *found = find_in(&search, folder);
    if (!found) found = find_below(&search, folder, strlen(folder), "");
    if (!found && own) found = find_below(&search, folder, own - folder, own);
    if (!found && images)
        found = find_below(&search, folder, images - image - 1, folder + (strchr(images, '/') - image));
    return found;
}

const char *unread_labels_find(const char *image_path, Arena *arena, Error *err)
{
    const char *image = path_absolute(image_path, arena, err);
    if (!image) return nullptr;
    if (const char *found = find_near(image, arena, err)) return found;
    char target[PATH_MAX];
    return realpath(image, target) && strcmp(target, image) != 0 ? find_near(target, arena, err) : nullptr;
}
