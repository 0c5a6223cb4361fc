// From a path to a collection: which layout it has, which images are sound, and which are for validation.
#include <string.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "image/image.h"
#include "init/collection.h"
#include "init/document.h"

constexpr int VALID_PERCENT = 20, MOST_VALID_IMAGES = 5000;

// ---------------------------------------------------------------- the layout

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
    if (files.count == 0) files = tree_select_top(&c->tree, {"*.yaml", "*.yml"});
    if (files.count == 0 || SYNTAX_YAML.parse || names_files(&c->tree).count == 0)
        return read_only(c, files, read_ultralytics);
    warn("%s is passed over, as this darknet was built without %s", text_show(files.items[0]).text,
         SYNTAX_YAML.package);
    return true;
}

// Without names, label files are more likely a conversion of the XML or JSON beside them, which has the names.
static bool try_named_labels(Collection *c)
{
    return read_names_file(c) && (c->classes == 0 || read_darknet_folder(c));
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
    auto is = [&](const char *extension) { return strcasecmp(path_extension(file), extension) == 0; };
    Tree *tree = &c->tree;
    if (!step_up(tree)) return false;
    if (is(".data")) return read_darknet_data(c, file);
    if (is(".yaml") || is(".yml"))
        return read_ultralytics(c, file) &&
               (c->layout || fail(c->err, "%s has neither `names` nor `train`", text_show(file).text));
    if (!is(".json"))
        return fail(c->err, "%s: name the data set's folder, or its .data, .yaml or .json file", text_show(file).text);
    if (!tree_scan(tree) || (tree->images.count == 0 && !(step_up(tree) && tree_scan(tree)))) return false;
    return read_coco(c, file) && (c->layout || fail(c->err, "%s is not COCO's JSON: it lacks `images` or `categories`",
                                                    text_show(file).text));
}

// ---------------------------------------------------------------- annotations

static bool check_boxes(Collection *c, const Item *item)
{
    for (const Annotation *a = item->boxes; a != item->boxes + item->box_count; a++) {
        double x = (a->left + a->right) / 2, y = (a->top + a->bottom) / 2, w = a->right - a->left,
               h = a->bottom - a->top;
        if (x >= 0 && x <= item->w && y >= 0 && y <= item->h && w >= 0 && w <= 2 * item->w && h >= 0 &&
            h <= 2 * item->h)
            continue;
        collection_fault(c, item->source, a->line, "a box of %g x %g at (%g, %g) does not fit %s, which is %g x %g", w,
                         h, a->left, a->top, text_show(path_name(item->image)).text, item->w, item->h);
        return false;
    }
    return true;
}

// Boxes are in pixels of the size that is stated, and so stay right if the image has been scaled since.
static bool check_item(Collection *c, Item *item, FaultTally *scaled)
{
    Error cause = {};
    ImageInfo info;
    if (!image_probe(item->image, &info, &cause))
        return collection_fault(c, item->source, item->line, "%s", cause.message), false;
    if (item->w <= 0 || item->h <= 0) item->w = info.w, item->h = info.h;
    if (item->w == info.w && item->h == info.h) return check_boxes(c, item);
    fail(&cause, "%s is %d x %d%s, not %g x %g", text_show(item->image).text, info.w, info.h,
         info.turned ? " when turned upright by its EXIF orientation" : "", item->w, item->h);
    if (item->w == info.h && item->h == info.w)
        return collection_fault(c, item->source, item->line, "%s; it was labelled sideways", cause.message), false;
    tally_add(scaled, cause.message, &c->arena, c->err);
    return check_boxes(c, item);
}

static void check_annotations(Collection *c)
{
    FaultTally scaled = {};
    for (Item *item = c->items; item != c->items + c->count; item++)
        if (item->source && item->split != SPLIT_LEFT_OUT && !check_item(c, item, &scaled))
            item->split = SPLIT_LEFT_OUT;
    tally_report(&scaled, text_show(c->tree.root).text, "images of another size than their annotations state",
                 "the boxes are scaled along", nullptr);
}

// ---------------------------------------------------------------- the split

static int count_of(const Collection *c, Split split)
{
    return (int)std::count_if(c->items, c->items + c->count, [&](const Item &item) { return item.split == split; });
}

static void reassign(Collection *c, Split from, Split to)
{
    for (Item *item = c->items; item != c->items + c->count; item++)
        if (item->split == from) item->split = to;
}

// An image's lot follows from its name, so the layout plays no part, and a few more images hardly change the split.
static bool draw_split(Collection *c, uint64_t seed)
{
    struct Lot {
        uint64_t number;
        int item;
    } *lots = ARENA_NEW(&c->arena, Lot, c->count, c->err);
    if (!lots) return false;
    for (int i = 0; i < c->count; i++) {
        const char *name = path_name(c->items[i].image);
        Random random = random_start(seed, RANDOM_SPLIT, checksum_add(0, name, strlen(name)));
        lots[i] = {random_bits(&random), i};
    }
    std::stable_sort(lots, lots + c->count, [](Lot a, Lot b) { return a.number < b.number; });
    int valid = clamp_int((int64_t)c->count * VALID_PERCENT / 100, 1, MOST_VALID_IMAGES);
    for (int i = 0; i < c->count; i++) c->items[lots[i].item].split = i < valid ? SPLIT_VALID : SPLIT_TRAIN;
    c->difficult_list = nullptr;
    note("The data set has no split, so %d of its %d images were drawn for validation, with seed %llu", valid, c->count,
         (unsigned long long)seed);
    return true;
}

static void keep_split(Collection *c)
{
    int tests = count_of(c, SPLIT_TEST);
    bool needed = count_of(c, SPLIT_VALID) == 0;
    reassign(c, SPLIT_TEST, needed ? SPLIT_VALID : SPLIT_LEFT_OUT);
    if (tests) note("The %d images of the test split %s", tests, needed ? "serve for validation" : "are left out");
}

static void drop_left_out(Collection *c)
{
    auto left_out = [](const Item &item) { return item.split == SPLIT_LEFT_OUT; };
    c->count = (int)(std::remove_if(c->items, c->items + c->count, left_out) - c->items);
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

    reassign(c, SPLIT_UNSAID, SPLIT_TRAIN);
    bool has_split = count_of(c, SPLIT_TRAIN) > 0 && count_of(c, SPLIT_VALID) + count_of(c, SPLIT_TEST) > 0;
    if (has_split) keep_split(c);
    check_annotations(c);
    tally_report(&c->faulty, text_show(path).text, "faulty entries",
                 skip_bad ? "their images are left out" : "mend them, or add -skip_bad to go on without their images",
                 skip_bad ? nullptr : err);
    drop_left_out(c);
    if (failed(err)) return false;
    if (c->count < 2)
        return fail(err, "%s: %d usable images; training and validation need one each", text_show(path).text, c->count);
    return has_split || draw_split(c, seed);
}
