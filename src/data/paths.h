// Where to look for a file that another file names, and for an image's labels.
#pragma once

#include "base/text.h"

// Distinct paths, in the order in which they are tried.
struct Candidates {
    const char *paths[4];
    int count;
};

// `written` with its backslashes turned and a leading ~ as the home folder. Null if memory runs out.
char *path_as_meant(const char *written, Arena *arena, Error *err);

// `written` as it stands and as it is meant: from the working folder, then from `naming_file`'s folder.
bool path_candidates(const char *written, const char *naming_file, Arena *arena, Candidates *candidates, Error *err);

// Where Darknet looks, then beside the image, then with the last `images` folder as `labels`.
bool label_candidates(const char *image_path, Arena *arena, Candidates *candidates, Error *err);

// The last folder in `path` that is named `images` or `JPEGImages`, in any case; null if there is none.
const char *last_images_folder(const char *path);

// The index of the first label file, from `start` on; -1 if there is none. One that cannot be opened counts, as does a
// broken link, so that its image does not pass for background.
int label_candidates_find(const Candidates *candidates, int start = 0);

// Where an image's labels are or else belong: below `labels` if the data set has that folder, else beside the image.
const char *label_path(const char *image_path, Arena *arena, Error *err);

// The index of the first that exists, from `start` on; -1 if none does.
int candidates_find(const Candidates *candidates, int start = 0);

// "/a/x.txt, /b/x.txt": all of them, as full paths.
struct ShownPaths {
    char text[COUNT_OF(Candidates::paths) * (sizeof(ShownText) + 2)];
};
ShownPaths candidates_show(const Candidates *candidates);

ShownText working_folder();
