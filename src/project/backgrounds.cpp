#include "project/backgrounds.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include <string_view>

#include "base/text.h"
#include "data/paths.h"
#include "data/unread_labels.h"
#include "project/references.h"

using std::string_view;

static string_view folder_of(const char *path)
{
    return {path, (size_t)(path_name(path) - path)};
}

// Lists go stale.
bool backgrounds_find(Collection *c)
{
    for (Item *item = c->items; item != c->items + c->count; item++)
        item->labels = label_file_of(item->image, &c->arena, c->err);
    const Tree *tree = &c->tree;
    PlaceSet listed = places_of(tree, collection_images(c));
    ErrorSummary unlisted = {};
    for (const char **image = tree->images.items; image != tree->images.items + tree->images.count; image++)
        if (!places_hold(listed, *image) && tree_split(tree, *image, true) != SPLIT_TEST &&
            has_label_file(*image, c->err))
            summary_add(&unlisted, text_show(*image).text, &c->arena, c->err);
    summary_report(&unlisted, text_show(tree->root).text,
                   "labelled images that are listed neither for training nor for validation", "left out", nullptr);
    return !failed(c->err);
}

static bool lacks_labels(const Item &item)
{
    return item.split != SPLIT_LEFT_OUT && !item.labels;
}

static bool is_background(const Item &item)
{
    struct stat status;
    return item.split != SPLIT_LEFT_OUT && (!item.labels || (stat(item.labels, &status) == 0 && status.st_size == 0));
}

static void error_unread(Collection *c, Item *item, const char *verb, const char *file, const char *remedy)
{
    summary_addf(&c->invalid, &c->arena, c->err, "%s has %s label file, but %s %s; %s", text_show(item->image).text,
                 item->labels ? "an empty" : "no", text_show(file).text, verb, remedy);
    item->split = SPLIT_LEFT_OUT;
}

// ---------------------------------------------------------------- in XML, JSON and CSV files

// A table's classes are not known, so an empty label file may mean that its boxes are of others.
static void check_references(Collection *c, const Tree *tree)
{
    ImageReferences all = references_read(c, tree);
    for (Item *item = c->items; item != c->items + c->count; item++) {
        if (!is_background(*item)) continue;
        ImageReferences own = references_to(all, item->image);
        const ImageReference *found = std::find_if(own.begin, own.end, [=](const ImageReference &r) {
            return r.has_boxes && !(item->labels && path_has_extension(r.file, {".csv"}));
        });
        if (found != own.end) error_unread(c, item, "has boxes for it", found->file, "save all labels in one format");
    }
}

// ---------------------------------------------------------------- in label files that no image takes

// a.JPG, A.jpg.txt and "a .txt" alike.
static string_view bare_name(const char *path)
{
    string_view name = stem_of(path);
    for (const char *extension : {".txt", ".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".xml", ".json"})
        if (size_t length = strlen(extension);
            name.size() > length && strncasecmp(name.end() - length, extension, length) == 0)
            name.remove_suffix(length);
    return name.substr(0, name.find_last_not_of(' ') + 1);
}

static bool bare_name_less(const char *a, const char *b)
{
    auto less = [](unsigned char p, unsigned char q) { return tolower(p) < tolower(q); };
    string_view p = bare_name(a), q = bare_name(b);
    return std::lexicographical_compare(p.begin(), p.end(), q.begin(), q.end(), less);
}

static bool folder_less(const char *a, const char *b)
{
    return folder_of(a) < folder_of(b);
}

// Those below `runs` are a model's predictions.
static Paths stray_label_files(const Tree *tree)
{
    Paths taken = {};
    for (int i = 0; i < tree->images.count; i++) {
        Candidates candidates = {};
        label_candidates(tree->images.items[i], tree->arena, &candidates, tree->err);
        for (int k = 0; k < candidates.count; k++) paths_add(tree, &taken, candidates.paths[k]);
    }
    PlaceSet places = places_of(tree, taken);
    return paths_where(tree_select(tree, {"*.txt"}), [=](const char *file) {
        return !places_hold(places, file) && !strstr(file + strlen(tree->root), "/runs/") && is_label_file(file);
    });
}

template <typename Less>
static const char *find_sorted(Paths sorted, const char *like, Less less)
{
    const char **end = sorted.items + sorted.count, **found = std::lower_bound(sorted.items, end, like, less);
    return found != end && !less(like, *found) ? *found : nullptr;
}

static void check_label_files(Collection *c, const Tree *tree)
{
    Paths by_name = stray_label_files(tree), by_folder = tree_sort_by_stem(tree, by_name);
    std::stable_sort(by_name.items, by_name.items + by_name.count, bare_name_less);
    std::stable_sort(by_folder.items, by_folder.items + by_folder.count, folder_less);
    for (Item *item = c->items; item != c->items + c->count && !failed(c->err); item++) {
        if (!lacks_labels(*item)) continue;
        Arena scratch = {};
        const char *due = label_path(item->image, &scratch, c->err),
                   *file = find_sorted(by_name, item->image, bare_name_less);
        if (!file) file = unread_labels_find(item->image, &scratch, c->err);
        if (file)
            error_unread(c, item, "seems to be meant for it", file, WHERE_LABELS_BELONG);
        else if (due && (file = find_sorted(by_folder, due, folder_less)))
            error_unread(
                c, item, "has no image", file,
                "give that the name of its image or delete it, or give a background image an empty label file");
        arena_free(&scratch);
    }
}

// ---------------------------------------------------------------- folders without labels

static bool named_like_backgrounds(const Tree *tree, const char *image)
{
    for (const char *word : {"/background", "_background", "/negative", "_negative", "/neg/", "/bg/", "/empty/"})
        if (const char *at = strcasestr(image + strlen(tree->root), word); at && at < path_name(image)) return true;
    return false;
}

// They may be masks, previews, or photos that are not labelled yet.
static void drop_unlabelled_folders(Collection *c)
{
    Paths labelled = {};
    for (const Item *item = c->items; item != c->items + c->count; item++)
        if (item->labels && !paths_add(&c->tree, &labelled, item->image)) return;
    std::sort(labelled.items, labelled.items + labelled.count, folder_less);
    ErrorSummary dropped = {};
    for (Item *item = c->items; item != c->items + c->count; item++) {
        if (!lacks_labels(*item) || item->list || named_like_backgrounds(&c->tree, item->image) ||
            find_sorted(labelled, item->image, folder_less))
            continue;
        summary_add(&dropped, text_show(item->image).text, &c->arena, c->err);
        item->split = SPLIT_LEFT_OUT;
    }
    summary_report(&dropped, text_show(c->tree.root).text, "images in folders in which nothing is labelled",
                   "left out; if they show no object, give each an empty label file", nullptr);
}

// ---------------------------------------------------------------- all of it

// A description that the user names may lie far from its data, so the folder that holds all images and labels is
// searched in place of its own. Null if that is too far above them to belong to the data set.
static const char *common_folder(Collection *c)
{
    constexpr int MAX_LEVELS = 4;
    string_view folder = folder_of(c->items[0].image);
    for (const Item *item = c->items; item != c->items + c->count; item++)
        for (const char *path : {item->image, item->labels})
            while (path && strncmp(path, folder.data(), folder.size()) != 0)
                folder = folder.substr(0, folder.rfind('/', folder.size() - 2) + 1);
    string_view rest = c->items[0].image + folder.size();
    if (folder.size() == 1 || std::count(rest.begin(), rest.end(), '/') > MAX_LEVELS) return nullptr;
    return arena_printf(&c->arena, c->err, "%.*s", (int)folder.size() - 1, folder.data());
}

bool backgrounds_check(Collection *c)
{
    if (std::none_of(c->items, c->items + c->count, is_background)) return true;
    Tree tree = c->tree;
    auto is_held = [&](const Item &item) { return tree_holds(&tree, item.image) && !strstr(item.image, "/../"); };
    if (!tree.scanned || !std::all_of(c->items, c->items + c->count, is_held)) {
        const char *root = common_folder(c);
        if (root) tree.root = root;
        if (root && !tree_scan(&tree)) return false;
    }
    check_references(c, &tree);
    if (std::any_of(c->items, c->items + c->count, lacks_labels)) check_label_files(c, &tree);
    drop_unlabelled_folders(c);
    return !failed(c->err);
}
