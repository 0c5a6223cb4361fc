#include "project/class_names.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "data/names_file.h"

static bool read_names(Collection *c, const char *file, NameList *list, Error *err)
{
    return path_has_extension(file, {".yaml"}) ? read_ultralytics_names(file, &c->arena, list, err)
                                               : names_file_read(file, &c->arena, list, err);
}

// They must agree as far as the shorter goes, and the longer counts.
static bool merge_names(Collection *c, const char *file)
{
    NameList list;
    if (!read_names(c, file, &list, c->err)) return false;
    for (int id = 0; id < min_int(list.count, c->classes); id++)
        if (strcmp(list.names[id], c->names[id]) != 0)
            return fail(c->err, "class %d is \"%s\" in %s, but \"%s\" in %s; keep only the file that all labels follow",
                        id, text_show(c->names[id]).text, text_show(c->names_file).text, text_show(list.names[id]).text,
                        text_show(file).text);
    if (list.count > c->classes) c->names_file = file;
    for (int id = c->classes; id < list.count; id++)
        if (!collection_add_class(c, list.names[id])) return false;
    return true;
}

// A table of UCI's, such as iris.data, has its description in iris.names.
static bool describes_a_table(Collection *c, const char *file)
{
    const char *table = path_with_extension(file, ".data", &c->arena, c->err);
    return table && file_exists(table) && !is_darknet_data(table);
}

bool read_names_files(Collection *c)
{
    auto holds_names = [=](const char *file) {
        if (path_has_extension(file, {".txt"}))
            return !tree_has_stem(c->tree.images_by_stem, file) || !is_label_file(file);
        return !describes_a_table(c, file);
    };
    Paths files = tree_select(&c->tree, {"*.names", "classes.txt", "labels.txt", "_darknet.labels"});
    files = tree_top(paths_where(files, holds_names));
    if (!std::all_of(files.items, files.items + files.count, [=](const char *file) { return merge_names(c, file); }))
        return false;
    if (c->classes > 0) note("The class names are those of %s", text_show(c->names_file).text);
    c->names_were_found = c->classes > 0;
    return true;
}

// A description may give the classes other names than they were drawn with, but not each other's.
static bool check_order(Collection *c, Paths sorted_names, const char *file)
{
    NameList list;
    Error unreadable = {};
    if (!read_names(c, file, &list, &unreadable)) return true;
    for (int id = 0; id < list.count; id++) {
        const char *name = list.names[id];
        if ((id >= c->classes || strcmp(name, c->names[id]) != 0) &&
            std::binary_search(sorted_names.items, sorted_names.items + sorted_names.count, name, text_less))
            return fail(c->err,
                        "\"%s\" is class %d in %s, but another in %s; correct or delete the one that the labels do not "
                        "follow",
                        text_show(name).text, id, text_show(file).text, text_show(c->names_file).text);
    }
    return true;
}

// The files of names in the folders of the label files and above, each once. Outside the root, only in their own.
// A data.yaml counts below the root, where it is left from a data set that was merged into this one.
static Paths names_above_labels(Collection *c)
{
    Paths labels = {}, found = {};
    for (const Item *item = c->items; item != c->items + c->count; item++)
        if (item->labels && !paths_add(&c->tree, &labels, item->labels)) return {};
    std::sort(labels.items, labels.items + labels.count, text_less);
    for (int i = 0; i < labels.count; i++) {
        const char *path = labels.items[i];
        const char *top = tree_holds(&c->tree, path) ? path + strlen(c->tree.root) : path_name(path) - 1;
        for (const char *slash = strchr(top, '/'); slash; slash = strchr(slash + 1, '/')) {
            int length = (int)(slash + 1 - path);
            if (i > 0 && strncmp(path, labels.items[i - 1], length) == 0) continue;
            for (const char *name :
                 {"classes.txt", "labels.txt", "obj.names", "classes.names", "_darknet.labels", "data.yaml"}) {
                if (slash == top && path_has_extension(name, {".yaml"})) continue;
                const char *file = arena_printf(&c->arena, c->err, "%.*s%s", length, path, name);
                if (file && file_exists(file) && !is_label_file(file)) paths_add(&c->tree, &found, file);
            }
        }
    }
    return found;
}

bool check_names_above_labels(Collection *c)
{
    Paths files = names_above_labels(c), names = {ARENA_NEW(&c->arena, const char *, c->classes, c->err), c->classes};
    if (failed(c->err)) return false;
    std::copy_n(c->names, c->classes, names.items);
    std::sort(names.items, names.items + names.count, text_less);
    bool merges = c->names_were_found || c->classes == 0;
    return std::all_of(files.items, files.items + files.count,
                       [=](const char *file) { return merges ? merge_names(c, file) : check_order(c, names, file); });
}
