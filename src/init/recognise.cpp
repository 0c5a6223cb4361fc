// From a path to a collection: which layout it has, and the steps from there.
#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "init/annotations.h"
#include "init/document.h"
#include "init/split.h"

// The one file of a kind that describes the data set.
static bool read_only(Collection *c, Paths files, bool (*read)(Collection *, const char *))
{
    if (files.count < 2) return files.count == 0 || read(c, files.items[0]);
    return fail(c->err, "%s and %s may each describe the data set; give one of them in place of the folder",
                text_show(files.items[0]).text, text_show(files.items[1]).text);
}

static bool try_data(Collection *c)
{
    return read_only(c, tree_select_top(&c->tree, {"*.data"}), read_darknet_data);
}

// A build without the parser can do without the YAML file if the names are elsewhere too.
static bool try_yaml(Collection *c)
{
    Paths files = tree_select_top(&c->tree, {"data.yaml", "data.yml", "dataset.yaml"});
    if (files.count == 0) {
        files = tree_select_top(&c->tree, {"*.yaml", "*.yml"});
        auto is_foreign = [=](const char *file) { return is_other_yaml(c, file); };
        files.count = (int)(std::remove_if(files.items, files.items + files.count, is_foreign) - files.items);
    }
    if (files.count == 0 || SYNTAX_YAML.parse || names_files(&c->tree).count == 0)
        return read_only(c, files, read_ultralytics);
    warn("%s is passed over, as this darknet was built without %s", text_show(files.items[0]).text,
         SYNTAX_YAML.package);
    return true;
}

// Without names, label files are more likely a conversion of the XML or JSON beside them, which has the names.
static bool try_named_labels(Collection *c)
{
    return (c->classes > 0 || read_names_files(c)) && (c->classes == 0 || read_darknet_folder(c));
}

// COCO itself has captions and key points beside its instances.
static bool try_json(Collection *c)
{
    Paths files = tree_select(&c->tree, {"instances*.json"});
    if (files.count == 0) files = tree_select(&c->tree, {"*.json"});
    return std::all_of(files.items, files.items + files.count, [&](const char *file) { return read_coco(c, file); });
}

static bool read_folder(Collection *c)
{
    if (!tree_scan(&c->tree)) return false;
    for (auto attempt : {try_data, try_yaml, try_named_labels, read_voc, try_json, read_darknet_folder})
        if (!c->layout && !attempt(c)) return false;
    return c->layout ||
           fail(c->err,
                "%s holds %d images, but no labels that are known: no .data file, data.yaml, .txt file per "
                "image, VOC XML or COCO JSON",
                text_show(c->tree.root).text, c->tree.images.count);
}

static bool step_up(Tree *tree)
{
    int length = max_int((int)(path_name(tree->root) - tree->root) - 1, 1);
    return (tree->root = arena_printf(tree->arena, tree->err, "%.*s", length, tree->root)) != nullptr;
}

static bool read_file(Collection *c, const char *file)
{
    Tree *tree = &c->tree;
    if (!step_up(tree)) return false;
    if (path_has_extension(file, {".data"})) return read_darknet_data(c, file);
    if (path_has_extension(file, {".yaml", ".yml"}))
        return read_ultralytics(c, file) &&
               (c->layout || fail(c->err, "%s has no `train`%s", text_show(file).text,
                                  c->classes ? ", and no images with label files lie beside it" : " and no `names`"));
    if (!path_has_extension(file, {".json"}))
        return fail(c->err, "%s: name the data set's folder, or its .data, .yaml or .json file", text_show(file).text);
    if (!tree_scan(tree) || (tree->images.count == 0 && !(step_up(tree) && tree_scan(tree)))) return false;
    return read_coco(c, file) && (c->layout || fail(c->err, "%s is not COCO's JSON: it lacks `images` or `categories`",
                                                    text_show(file).text));
}

bool collection_read(Collection *c, const char *path, uint64_t seed, bool skip_bad, Error *err)
{
    *c = {};
    c->err = c->tree.err = err;
    c->tree.arena = &c->arena;
    if (!file_exists(path)) return fail(err, "%s: there is no such folder or file", text_show(path).text);
    if (!(c->tree.root = path_absolute(path, &c->arena, err))) return false;
    if (!(folder_exists(path) ? read_folder(c) : read_file(c, c->tree.root))) return false;
    note("%s: %s", text_show(path).text, c->layout);

    if (c->count > 0 && !c->items[0].source) warn_of_unused_labels(c);
    if (!annotations_match(c)) return false;
    bool has_split = split_keep(c);
    annotations_check(c);
    tally_report(&c->faulty, text_show(path).text, "faulty entries",
                 skip_bad ? "their images are left out" : "mend them, or add -skip_bad to go on without their images",
                 skip_bad ? nullptr : err);
    auto left_out = [](const Item &item) { return item.split == SPLIT_LEFT_OUT; };
    c->count = (int)(std::remove_if(c->items, c->items + c->count, left_out) - c->items);
    if (failed(err)) return false;
    if (c->count < 2)
        return fail(err, "%s: %d usable images; training and validation need one each", text_show(path).text, c->count);
    return has_split || split_draw(c, seed);
}
