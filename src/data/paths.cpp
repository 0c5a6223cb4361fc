#include "data/paths.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"

// A null `path` passes on a failed allocation.
static bool add_candidate(Candidates *candidates, const char *path)
{
    if (!path) return false;
    for (int i = 0; i < candidates->count; i++)
        if (strcmp(candidates->paths[i], path) == 0) return true;
    candidates->paths[candidates->count++] = path;
    return true;
}

char *path_as_meant(const char *written, Arena *arena, Error *err)
{
    const char *home = getenv("HOME");
    bool at_home = home && written[0] == '~' && strchr("/\\", written[1]);
    char *path = arena_printf(arena, err, "%s%s", at_home ? home : "", written + at_home);
    if (path) std::replace(path, path + strlen(path), '\\', '/');
    return path;
}

bool path_candidates(const char *written, const char *naming_file, Arena *arena, Candidates *candidates, Error *err)
{
    *candidates = {};
    const char *meant = path_as_meant(written, arena, err);
    if (!meant) return false;
    for (int folder_length : {0, (int)(path_name(naming_file) - naming_file)}) {
        for (const char *form : {written, meant}) {
            char *path = arena_printf(arena, err, "%.*s%s", *form == '/' ? 0 : folder_length, naming_file, form);
            if (!add_candidate(candidates, path)) return false;
        }
    }
    return true;
}

// `path` with the folder name that starts at `name` replaced by `other`.
static const char *in_other_folder(const char *path, const char *name, const char *other, Arena *arena, Error *err)
{
    return arena_printf(arena, err, "%.*s%s%s", (int)(name - path), path, other, strchr(name, '/'));
}

const char *last_images_folder(const char *path)
{
    const char *found = nullptr;
    for (const char *name = path; const char *slash = strchr(name, '/'); name = slash + 1)
        for (const char *images : {"images/", "JPEGImages/"})
            if (strncasecmp(name, images, strlen(images)) == 0) found = name;
    return found;
}

bool label_candidates(const char *image_path, Arena *arena, Candidates *candidates, Error *err)
{
    *candidates = {};
    const char *beside = path_with_extension(image_path, ".txt", arena, err);
    const char *darknet = beside;
    for (const char *folder :
         {"/images/train2014/", "/images/val2014/", "/images/train2017/", "/images/val2017/", "/JPEGImages/"})
        if (const char *slash = darknet ? strstr(darknet, folder) : nullptr)
            darknet = in_other_folder(darknet, slash + 1, "labels", arena, err);
    if (!add_candidate(candidates, darknet) || !add_candidate(candidates, beside)) return false;
    const char *images = last_images_folder(beside);
    if (!images) return true;
    // Windows finds `Labels` under either name.
    return add_candidate(candidates, in_other_folder(beside, images, "labels", arena, err)) &&
           add_candidate(candidates, in_other_folder(beside, images, "Labels", arena, err));
}

int candidates_find(const Candidates *candidates, int start)
{
    for (int i = start; i < candidates->count; i++)
        if (file_exists(candidates->paths[i])) return i;
    return -1;
}

int label_candidates_find(const Candidates *candidates, int start)
{
    struct stat status;
    for (int i = start; i < candidates->count; i++)
        if (lstat(candidates->paths[i], &status) == 0 || errno == EACCES) return i;
    return -1;
}

const char *label_path(const char *image_path, Arena *arena, Error *err)
{
    Candidates candidates;
    if (!label_candidates(image_path, arena, &candidates, err)) return nullptr;
    int existing = label_candidates_find(&candidates);
    if (existing >= 0) return candidates.paths[existing];
    const char *beside = nullptr;
    for (int i = 0; i < candidates.count; i++) {
        const char *path = candidates.paths[i];
        const char *parting = std::mismatch(path, path + strlen(path), image_path).first, *end = strchr(parting, '/');
        const char *labels = end ? arena_printf(arena, err, "%.*s", (int)(end - path), path) : nullptr;
        if (labels && folder_exists(labels)) return path;
        if (!end) beside = path;
    }
    return beside;
}

ShownText working_folder()
{
    char folder[PATH_MAX];
    return text_show(getcwd(folder, sizeof folder) ? folder : ".");
}

ShownPaths candidates_show(const Candidates *candidates)
{
    ShownPaths shown = {};
    for (int i = 0; i < candidates->count; i++) {
        bool relative = *candidates->paths[i] != '/';
        TEXT_APPEND(shown.text, "%s%s%s%s", i ? ", " : "", relative ? working_folder().text : "", relative ? "/" : "",
                    text_show(candidates->paths[i]).text);
    }
    return shown;
}
