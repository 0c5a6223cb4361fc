// The files of a data set, and the ways to find one that another names, perhaps by its place on another machine.
#pragma once

#include <string.h>

#include <algorithm>
#include <functional>
#include <tuple>

#include "base/path.h"
#include "project/split_names.h"

// Labels are found by an image's path, so each path to a linked folder counts, up to this many.
constexpr int TREE_MAX_PATHS_TO_FOLDER = 16;

struct Paths {
    const char **items;
    int count;
};

// Files by the ends of their paths, for tree_find.
struct FileIndex {
    struct IndexEntry *entries;
    size_t count;
};

// All paths are absolute. Links are not resolved, since labels lie beside the link.
struct Tree {
    Arena *arena;
    Error *err;
    const char *root;
    bool scanned;
    Paths images, others;
    Paths images_by_stem;
    FileIndex image_index;
    bool has_plain_folder[SPLIT_COUNT];  // whether images lie in a folder that is named for that split alone
};

// Lists the files below `tree->root`, as walk_files finds them, but for the output of training runs.
bool tree_scan(Tree *tree);

// The files, other than images, whose names match one of the shell patterns in any case.
Paths tree_select(const Tree *tree, std::initializer_list<const char *> patterns);

// Of some files, those nearest to the root, and each once however many links lead to it.
Paths tree_top(Paths files);

// Keeps the files for which `wanted` is true.
template <typename Wanted>
Paths paths_where(Paths files, Wanted wanted)
{
    const char **end = std::remove_if(files.items, files.items + files.count, std::not_fn(wanted));
    return {files.items, (int)(end - files.items)};
}

bool paths_add(const Tree *tree, Paths *paths, const char *path);

// Where a file lies, by whichever links to folders it is reached: its folder's device and inode, and its name.
typedef std::tuple<uint64_t, uint64_t, std::string_view> FilePlace;
FilePlace place_of(const char *path);

struct PlaceSet {
    FilePlace *places;  // sorted; null after an error
    int count;
};
PlaceSet places_of(const Tree *tree, Paths files);
bool places_hold(PlaceSet set, const char *path);

bool tree_holds(const Tree *tree, const char *path);

// Whether the list lies in a folder of VOC's ImageSets that is for another task than detection.
bool tree_is_other_image_set(const Tree *tree, const char *list);

// The split that the names in the path below the root state. The last one counts.
Split tree_split(const Tree *tree, const char *path, bool folders_only);

// The file or folder that `written` stands for in `naming_file`, or null. It is tried from that file's folder and from
// the root, then as written, and then without more and more of its leading folders.
const char *tree_locate(const Tree *tree, const char *written, const char *naming_file);

// A copy for tree_has_stem. Its items are null after an error.
Paths tree_sort_by_stem(const Tree *tree, Paths paths);

// Whether such a copy holds a file with the stem of `path`.
bool tree_has_stem(Paths by_stem, const char *path);

// Its entries are null after an error.
FileIndex tree_index(const Tree *tree, Paths files);

// Among the files with the stem of `written`, the one that fits best. Null if there is none, or if another fits as
// well, which is then in `*rival`.
const char *tree_find(const Tree *tree, const FileIndex *index, const char *written, const char *naming_file,
                      Split split, const char **rival);

inline bool text_less(const char *a, const char *b)
{
    return strcmp(a, b) < 0;
}

// The split that the file's name states.
SplitName split_of_file(const char *path);
