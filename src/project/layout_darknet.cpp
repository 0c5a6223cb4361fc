// Darknet's layouts: a .data file, or only images with a label file each.
#include <algorithm>

#include "base/text.h"
#include "project/collection.h"
#include "project/split_lists.h"

static bool sets_a_known_key(char *line)
{
    return text_split(line, '=') && text_is_one_of(text_trim(line), {"classes", "names", "train", "valid"});
}

bool is_darknet_data(const char *file)
{
    constexpr int LINES_TO_SEARCH = 100;
    return has_line(file, LINES_TO_SEARCH, sets_a_known_key);
}

static bool take_names(Collection *c, const DataFile *data)
{
    ClassCount classes;
    const char **names;
    c->names_file = data->names.value ? data->names.value : data->path;
    return names_read_alone(data, &c->arena, &classes, &names, c->err) &&
           std::all_of(names, names + classes.count, [=](const char *name) { return collection_add_class(c, name); });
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
    return add(data.train, SPLIT_TRAIN) && add(data.valid, SPLIT_VALID) && split_lists_complete(c);
}

bool read_darknet_folder(Collection *c)
{
    if (!c->tree.scanned && !tree_scan(&c->tree)) return false;
    Paths images = c->tree.images;
    if (std::none_of(images.items, images.items + images.count, [&](auto i) { return has_label_file(i, c->err); }))
        return !failed(c->err);
    c->layout = "images with Darknet's label files";
    if (!split_lists_add(c)) return false;
    if (collection_count(c, SPLIT_TRAIN) > 0) return split_lists_complete(c);
    for (int i = 0; i < images.count; i++) {
        Item item = {};
        item.image = images.items[i];
        item.split = tree_split(&c->tree, item.image, true);
        if (!collection_add(c, item)) return false;
    }
    return !failed(c->err);
}
