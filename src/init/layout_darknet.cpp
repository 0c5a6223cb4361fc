// Darknet's layouts: a .data file, or only images with a label file each.
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "data/names_file.h"
#include "data/paths.h"
#include "init/collection.h"

static bool add_classes(Collection *c, const char *const *names, int count)
{
    return std::all_of(names, names + count, [=](const char *name) { return collection_add_class(c, name); });
}

static bool take_names(Collection *c, const DataFile *data)
{
    ClassCount classes;
    const char **names;
    c->names_file = data->names.value ? data->names.value : data->path;
    return names_read_alone(data, &c->arena, &classes, &names, c->err) && add_classes(c, names, classes.count);
}

static const std::initializer_list<const char *> NAMES_FILES = {"*.names", "classes.txt", "labels.txt",
                                                                "_darknet.labels"};

Paths names_files(const Tree *tree)
{
    return tree_select_top(tree, NAMES_FILES);
}

// As far as the shorter goes.
static bool names_agree(NameList a, const char *a_file, NameList b, const char *b_file, Error *err)
{
    for (int id = 0; id < min_int(a.count, b.count); id++)
        if (strcmp(a.names[id], b.names[id]) != 0)
            return fail(err, "class %d is \"%s\" in %s, but \"%s\" in %s; keep only the file that all labels follow",
                        id, text_show(a.names[id]).text, text_show(a_file).text, text_show(b.names[id]).text,
                        text_show(b_file).text);
    return true;
}

// Those further from the root may belong to something else, and so give only a warning.
static void compare_deeper_names(Collection *c, Paths top, NameList names, const char *source)
{
    Paths all = tree_select(&c->tree, NAMES_FILES);
    for (const char **file = all.items; file != all.items + all.count; file++) {
        Error unreadable = {}, difference = {};
        NameList list;
        if (std::count(top.items, top.items + top.count, *file) ||
            !names_file_read(*file, &c->arena, &list, &unreadable) ||
            names_agree(names, source, list, *file, &difference))
            continue;
        return warn("%s", difference.message);
    }
}

// Labelling tools keep a file in each folder, and number the classes in the order in which they are first drawn there.
bool read_names_files(Collection *c)
{
    Paths files = names_files(&c->tree);
    NameList longest = {};
    const char *source = nullptr;
    for (const char **file = files.items; file != files.items + files.count; file++) {
        NameList list;
        if (!names_file_read(*file, &c->arena, &list, c->err) || !names_agree(longest, source, list, *file, c->err))
            return false;
        if (list.count > longest.count) longest = list, source = *file;
    }
    if (!source) return true;
    note("The class names are those of %s", text_show(source).text);
    compare_deeper_names(c, files, longest, source);
    c->names_file = source;
    return add_classes(c, longest.names, longest.count);
}

bool read_darknet_data(Collection *c, const char *file)
{
    DataFile data;
    if (!datafile_read(file, &c->arena, &data, c->err)) return false;
    for (DataEntry *entry : {&data.names, &data.difficult})
        if (const char *path = entry->value ? tree_locate(&c->tree, entry->value, file) : nullptr) entry->value = path;
    if ((data.names.value || data.classes) && !take_names(c, &data)) return false;
    if (!data.train.value && !data.valid.value)
        return read_darknet_folder(c) && (c->layout || datafile_require(&data, "train", data.train, c->err));
    c->layout = "a Darknet data set";
    c->difficult_list = data.difficult.value;
    auto add = [&](DataEntry list, Split split) {
        return !list.value || collection_add_list(c, list.value, file, list.line, split);
    };
    return add(data.train, SPLIT_TRAIN) && add(data.valid, SPLIT_VALID);
}

bool has_label_file(const char *image, Error *err)
{
    Arena scratch = {};
    Candidates labels;
    bool found = label_candidates(image, &scratch, &labels, err) && candidates_find(&labels) >= 0;
    arena_free(&scratch);
    return found;
}

// VOC's lists have these names too, but hold no paths.
static Paths image_lists(const Tree *tree)
{
    Paths lists = tree_select_top(tree, {"train.txt", "val.txt", "valid.txt", "validation.txt", "test.txt",
                                         "autosplit_train.txt", "autosplit_val.txt", "autosplit_test.txt"});
    bool trains = std::any_of(lists.items, lists.items + lists.count, [&](const char *list) {
        return tree_split(tree, list, false) == SPLIT_TRAIN && !strstr(list + strlen(tree->root), "/ImageSets/");
    });
    return trains ? lists : Paths{};
}

// Lists go stale, and labelImg changes its format at a click.
void warn_of_unused_labels(Collection *c)
{
    Tree *tree = &c->tree;
    Paths used = {ARENA_NEW(&c->arena, const char *, c->count, c->err), c->count};
    if (!used.items) return;
    std::transform(c->items, c->items + c->count, used.items, [](const Item &item) { return item.image; });
    used = tree_sort_by_stem(tree, used);
    Paths others = tree_sort_by_stem(tree, tree_select(tree, {"*.xml", "*.json"}));
    FaultTally unlisted = {}, otherwise = {};
    for (const char **image = tree->images.items; image != tree->images.items + tree->images.count; image++) {
        if (!tree_has_stem(used, *image)) {
            if (tree_split(tree, *image, true) != SPLIT_TEST && has_label_file(*image, c->err))
                tally_add(&unlisted, text_show(*image).text, &c->arena, c->err);
        } else if (tree_has_stem(others, *image) && !has_label_file(*image, c->err)) {
            tally_add(&otherwise, text_show(*image).text, &c->arena, c->err);
        }
    }
    tally_report(&unlisted, text_show(tree->root).text,
                 "labelled images that are listed neither for training nor for validation", "left out", nullptr);
    tally_report(&otherwise, text_show(tree->root).text, "images with an XML or JSON file in place of a label file",
                 "those are not read; save all labels in one format", nullptr);
}

bool read_darknet_folder(Collection *c)
{
    if (!c->tree.scanned && !tree_scan(&c->tree)) return false;
    Paths images = c->tree.images, lists = image_lists(&c->tree);
    if (std::none_of(images.items, images.items + images.count, [&](auto i) { return has_label_file(i, c->err); }))
        return !failed(c->err);
    c->layout = "images with Darknet's label files";
    for (const char **list = lists.items; list != lists.items + lists.count; list++)
        if (!collection_add_list(c, *list, *list, 1, tree_split(&c->tree, *list, false))) return false;
    for (int i = 0; lists.count == 0 && i < images.count; i++) {
        Item item = {};
        item.image = images.items[i];
        item.split = tree_split(&c->tree, item.image, true);
        if (!collection_add(c, item)) return false;
    }
    return !failed(c->err);
}
