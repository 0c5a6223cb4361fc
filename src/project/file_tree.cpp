#include "project/file_tree.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include <algorithm>
#include <string_view>

#include "base/file.h"
#include "base/walk_files.h"
#include "data/image_list.h"
#include "data/paths.h"

SplitName split_of_file(const char *path)
{
    return split_of_name(stem_of(path));
}

static bool stem_less(const char *a, const char *b)
{
    return stem_of(a) < stem_of(b);
}

bool paths_add(const Tree *tree, Paths *paths, const char *path)
{
    return path && arena_append(tree->arena, &paths->items, &paths->count, path, tree->err);
}

Paths tree_sort_by_stem(const Tree *tree, Paths paths)
{
    const char **items = ARENA_NEW(tree->arena, const char *, paths.count, tree->err);
    if (!items) return {};
    std::copy_n(paths.items, paths.count, items);
    std::stable_sort(items, items + paths.count, stem_less);
    return {items, paths.count};
}

bool tree_has_stem(Paths by_stem, const char *path)
{
    return std::binary_search(by_stem.items, by_stem.items + by_stem.count, path, stem_less);
}

FilePlace place_of(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(path_name(path) - path), path);
    struct stat status;
    if (stat(folder, &status) != 0) return {0, 0, path};
    return {status.st_dev, status.st_ino, path_name(path)};
}

PlaceSet places_of(const Tree *tree, Paths files)
{
    FilePlace *places = ARENA_NEW(tree->arena, FilePlace, files.count, tree->err);
    if (!places) return {};
    std::transform(files.items, files.items + files.count, places, place_of);
    std::sort(places, places + files.count);
    return {places, files.count};
}

bool places_hold(PlaceSet set, const char *path)
{
    return std::binary_search(set.places, set.places + set.count, place_of(path));
}

// Calls `visit` with the name of each folder between the root and the file.
template <typename Visit>
static void for_each_folder(const Tree *tree, const char *path, Visit visit)
{
    if (!tree_holds(tree, path)) return;
    for (const char *name = path + strlen(tree->root); const char *slash = strchr(name, '/'); name = slash + 1)
        visit(std::string_view(name, slash - name));
}

bool tree_holds(const Tree *tree, const char *path)
{
    size_t length = strlen(tree->root);
    return strncmp(path, tree->root, length) == 0 && (length == 1 || path[length] == '/');
}

// Ultralytics and YOLOv5 leave plots and predictions in folders such as runs/detect/train.
static bool is_output_of_a_run(const Tree *tree, const char *path)
{
    auto folders = {"/runs/detect/", "/runs/segment/", "/runs/pose/", "/runs/obb/", "/runs/train/exp", "/runs/val/exp"};
    return std::any_of(folders.begin(), folders.end(),
                       [=](auto name) { return strstr(path + strlen(tree->root), name); });
}

bool tree_scan(Tree *tree)
{
    tree->scanned = true;
    tree->images = tree->others = {};
    auto take = [&](const char *path) {
        if (is_output_of_a_run(tree, path)) return true;
        return paths_add(tree, named_like_image(path) ? &tree->images : &tree->others,
                         arena_strdup(tree->arena, path, tree->err));
    };
    if (!walk_files(tree->root, take, tree->err, TREE_MAX_PATHS_TO_FOLDER)) return false;
    for (int i = 0; i < tree->images.count; i++)
        for_each_folder(tree, tree->images.items[i], [=](std::string_view folder) {
            SplitName name = split_of_name(folder);
            tree->has_plain_folder[name.split] |= name.plain;
        });
    tree->image_index = tree_index(tree, tree->images);
    tree->images_by_stem = tree_sort_by_stem(tree, tree->images);
    return tree->images_by_stem.items && tree->image_index.entries;
}

Paths tree_select(const Tree *tree, std::initializer_list<const char *> patterns)
{
    Paths chosen = {};
    for (int i = 0; i < tree->others.count; i++) {
        const char *path = tree->others.items[i];
        auto matches = [&](const char *pattern) { return fnmatch(pattern, path_name(path), FNM_CASEFOLD) == 0; };
        if (std::any_of(patterns.begin(), patterns.end(), matches) && !paths_add(tree, &chosen, path)) break;
    }
    return chosen;
}

Paths tree_top(Paths files)
{
    auto depth = [](const char *path) { return (int)std::count(path, path + strlen(path), '/'); };
    int minimum = INT_MAX;
    for (int i = 0; i < files.count; i++) minimum = min_int(minimum, depth(files.items[i]));
    files = paths_where(files, [=](const char *path) { return depth(path) == minimum; });
    return {files.items, (int)(std::unique(files.items, files.items + files.count, file_same) - files.items)};
}

bool tree_is_other_image_set(const Tree *tree, const char *list)
{
    const char *sets = strcasestr(list + strlen(tree->root), "/ImageSets/");
    const char *below = sets ? sets + strlen("/ImageSets/") : path_name(list);
    return below != path_name(list) && strncasecmp(below, "Main/", strlen("Main/")) != 0;
}

// A folder whose name has other words too says nothing if there are plain names to go by: train_old beside train is not
// for training, and train/test_tubes is.
Split tree_split(const Tree *tree, const char *path, bool folders_only)
{
    SplitName found = {};
    for_each_folder(tree, path, [&](std::string_view folder) {
        SplitName name = split_of_name(folder);
        bool outranked = tree->has_plain_folder[name.split] || (found.plain && tree->has_plain_folder[SPLIT_VALID]);
        if (name.split && (name.plain || !outranked)) found = name;
    });
    Split own = folders_only ? SPLIT_UNSAID : split_of_file(path).split;
    return own ? own : found.split;
}

static const char *existing(const Tree *tree, const char *folder, size_t folder_length, const char *rest)
{
    char path[PATH_MAX];
    size_t length = snprintf(path, sizeof path, "%.*s%s%s", (int)folder_length, folder, folder_length ? "/" : "", rest);
    return length < sizeof path && file_exists(path) ? path_absolute(path, tree->arena, tree->err) : nullptr;
}

// If val/images is missing, images is something else. `rest` is what follows the folder in the path.
static bool is_held_out_folder(const Tree *tree, std::string_view folder, const char *rest)
{
    SplitName name = split_of_name(folder);
    return name.plain && name.split != SPLIT_TRAIN && folder != path_name(tree->root) && !split_of_name(rest).split;
}

// Roboflow writes "../train/images" for a folder beside data.yaml, and the parent may well hold another data set's.
const char *tree_locate(const Tree *tree, const char *written, const char *naming_file)
{
    auto within = [&](const char *rest) {
        const char *path = existing(tree, naming_file, path_name(naming_file) - naming_file, rest);
        return path ? path : existing(tree, tree->root, strlen(tree->root), rest);
    };
    const char *turned =
        strchr(written, '\\') || *written == '~' ? path_as_meant(written, tree->arena, tree->err) : written;
    if (!turned) return nullptr;
    const char *path = strncmp(turned, "../", 3) == 0 ? within(turned + 3) : nullptr;
    if (!path && *turned != '/') path = within(turned);
    if (!path) path = existing(tree, "", 0, *written == '~' ? turned : written);
    for (const char *name = turned, *slash; !path && (slash = strchr(name, '/')) && slash[1]; name = slash + 1) {
        if (*turned != '/' && is_held_out_folder(tree, {name, (size_t)(slash - name)}, slash)) break;
        path = within(slash + 1);
    }
    return path;
}
