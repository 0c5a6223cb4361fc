// The files of a data set, and the ways to find one that another names, perhaps by its place on another machine.
#pragma once

#include "base/path.h"

enum Split { SPLIT_UNSAID, SPLIT_TRAIN, SPLIT_VALID, SPLIT_TEST, SPLIT_LEFT_OUT };

struct Paths {
    const char **items;
    int count;
};

// All paths are absolute. Links are not resolved, since labels lie beside the link.
struct Tree {
    Arena *arena;
    Error *err;
    const char *root;
    bool scanned;
    Paths images, others;
    Paths images_by_stem;
};

// Lists the files below `tree->root`, as walk_files finds them.
bool tree_scan(Tree *tree);

// The files, other than images, whose names match one of the shell patterns in any case.
Paths tree_select(const Tree *tree, std::initializer_list<const char *> patterns);

// The same, of which only those nearest to the root are kept.
Paths tree_select_top(const Tree *tree, std::initializer_list<const char *> patterns);

// What the last of the words train, val, test and their like says, in the path below the root.
Split tree_split(const Tree *tree, const char *path, bool folders_only);

// The file or folder that `written` stands for in `naming_file`, or null. It is tried from that file's folder and from
// the root, then as written, and then without more and more of its leading folders.
const char *tree_locate(const Tree *tree, const char *written, const char *naming_file);

// A copy for tree_find. Its items are null after a fault.
Paths tree_sort_by_stem(const Tree *tree, Paths paths);

// Whether such a copy holds a file with the stem of `path`.
bool tree_has_stem(Paths by_stem, const char *path);

// Among the files with the stem of `written`, the one that fits best. Null if there is none, or if another fits as
// well, which is then in `*rival`.
const char *tree_find(const Tree *tree, Paths by_stem, const char *written, const char *naming_file, Split split,
                      const char **rival);

// Orders paths by their file names without the extension.
int compare_stems(const char *a, const char *b);
