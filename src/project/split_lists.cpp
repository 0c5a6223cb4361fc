#include "project/split_lists.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "data/image_list.h"
#include "project/references.h"

// Notes and label files have such names too.
static bool lists_images(const Tree *tree, const char *list)
{
    if (tree_is_other_image_set(tree, list)) return false;
    constexpr int LINES_TO_SEARCH = 3;
    return has_line(list, LINES_TO_SEARCH, [=](char *line) {
        char image[PATH_MAX];
        line = text_unquote(text_drop_empty_cells(line));
        snprintf(image, sizeof image, "%s.jpg", line);
        return named_like_image(line) || tree_has_stem(tree->images_by_stem, image);
    });
}

// train_small.txt counts only if there is no train.txt, and hard_test_cases.txt only beside a list for training.
static Paths find_lists(const Tree *tree)
{
    Paths lists = paths_where(tree_select(tree, {"*.txt", "*.list", "*.lst"}),
                              [=](const char *list) { return split_of_file(list).split && lists_images(tree, list); });
    lists = tree_top(lists);
    bool has[SPLIT_COUNT] = {}, has_plain[SPLIT_COUNT] = {};
    for (int i = 0; i < lists.count; i++) {
        SplitName name = split_of_file(lists.items[i]);
        has[name.split] = true;
        has_plain[name.split] |= name.plain;
    }
    return paths_where(lists, [&](const char *list) {
        SplitName name = split_of_file(list);
        return name.plain || (has[SPLIT_TRAIN] && !has_plain[name.split]);
    });
}

static bool add_lists(Collection *c, Paths lists)
{
    return std::all_of(lists.items, lists.items + lists.count,
                       [=](const char *list) { return collection_add_listed(c, list, split_of_file(list).split); });
}

bool split_lists_add(Collection *c)
{
    return add_lists(c, find_lists(&c->tree));
}

static Split stated_split(const Item &item, ImageReferences all)
{
    Split split = item.split;
    ImageReferences own = references_to(all, item.image);
    for (const ImageReference *r = own.begin; split != SPLIT_LEFT_OUT && r != own.end; r++)
        if (split_precedence(r->split) > split_precedence(split)) split = r->split;
    return split;
}

bool split_lists_apply(Collection *c)
{
    int own = c->count;
    if (collection_count(c, SPLIT_UNSAID) + collection_count(c, SPLIT_LEFT_OUT) < own) return true;
    if (!split_lists_add(c)) return false;
    ImageReferences listed = references_from_items(c, own);
    c->count = own;
    for (Item *item = c->items; item != c->items + c->count; item++) item->split = stated_split(*item, listed);
    return !failed(c->err);
}

// A competition's table of test images may name namesakes of those in its folder `train`.
bool split_references_apply(Collection *c)
{
    if (!c->tree.scanned || collection_count(c, SPLIT_VALID) > 0) return true;
    ImageReferences references = references_read(c, &c->tree);
    auto stated = [&](const Item &item) {
        Split split = stated_split(item, references);
        return split == SPLIT_TEST && tree_split(&c->tree, item.image, true) ? item.split : split;
    };
    auto gets_held_out = [&](const Item &item) {
        return (item.labels || item.box_count) && stated(item) != item.split && split_is_held_out(stated(item));
    };
    if (std::any_of(c->items, c->items + c->count, gets_held_out))
        for (Item *item = c->items; item != c->items + c->count; item++) item->split = stated(*item);
    return !failed(c->err);
}

// The name in `path` at which it branches off from `other`.
static std::string_view branch_of(const char *path, const char *other)
{
    const char *name = path;
    for (const char *at = path; *at && *at == other[at - path]; at++)
        if (*at == '/') name = at + 1;
    return {name, strcspn(name, "/")};
}

// The folder of a description may hold other data sets, so only what lies beside this one's lists or images counts.
bool split_lists_complete(Collection *c)
{
    Tree *tree = &c->tree;
    if (c->count == 0 || collection_count(c, SPLIT_VALID) > 0) return true;
    if (!tree->scanned && !tree_scan(tree)) return false;
    Item first = c->items[0];
    Paths lists = paths_where(find_lists(tree), [&](const char *list) {
        return split_is_held_out(split_of_file(list).split) && branch_of(list, first.list).data() == path_name(list);
    });
    if (!add_lists(c, lists)) return false;
    if (collection_count(c, SPLIT_VALID) > 0) return true;

    PlaceSet listed = places_of(tree, collection_images(c));
    for (int i = 0; i < tree->images.count && !failed(c->err); i++) {
        Item item = {};
        item.image = tree->images.items[i];
        item.split = tree_split(tree, item.image, true);
        if (split_is_held_out(item.split) && split_of_name(branch_of(item.image, first.image)).split &&
            !places_hold(listed, item.image))
            collection_add(c, item);
    }
    return !failed(c->err);
}
