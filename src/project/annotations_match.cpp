// One item for each image.
#include <string.h>

#include <tuple>

#include "base/argsort.h"
#include "base/text.h"
#include "project/annotations.h"

static bool same_boxes(Collection *c, const Item *a, const Item *b)
{
    if (a->box_count != b->box_count) return false;
    auto key = [](const Annotation &p) { return std::tie(p.class_id, p.left, p.top, p.right, p.bottom, p.degrees); };
    auto sorted = [&](const Item *item) {
        auto less = [&](int i, int j) { return key(item->boxes[i]) < key(item->boxes[j]); };
        return argsort(item->box_count, less, &c->arena, c->err);
    };
    const int *of_a = sorted(a), *of_b = sorted(b);
    auto same = [&](int i, int j) { return key(a->boxes[i]) == key(b->boxes[j]); };
    return of_a && of_b && std::equal(of_a, of_a + a->box_count, of_b, same);
}

// `order` has the items of an image side by side, and first the one that counts.
static void drop_repeats(Collection *c, const int *order)
{
    ErrorSummary repeated = {};
    Item *first = &c->items[order[0]];
    for (int i = 1; i < c->count; i++) {
        Item *item = &c->items[order[i]];
        if (strcmp(item->image, first->image) != 0) {
            first = item;
            continue;
        }
        item->split = SPLIT_LEFT_OUT;
        if (same_boxes(c, first, item)) {
            summary_addf(&repeated, &c->arena, c->err, "%s:%d and %s:%d", text_show(first->source).text, first->line,
                         text_show(item->source).text, item->line);
            continue;
        }
        first->split = SPLIT_LEFT_OUT;
        collection_error(c, item->source, item->line, "%s has other boxes in %s:%d", text_show(item->image).text,
                         text_show(first->source).text, first->line);
    }
    summary_report(&repeated, text_show(c->tree.root).text, "images that are described again",
                   "each is used once, and not for training if it is held out", nullptr);
}

static void warn_of_unused_images(Collection *c, const int *order)
{
    ErrorSummary unused = {};
    Paths images = c->tree.images;
    for (const char **image = images.items; image != images.items + images.count; image++) {
        auto is_before = [=](int i) { return strcmp(c->items[i].image, *image) < 0; };
        const int *found = std::partition_point(order, order + c->count, is_before);
        if (found == order + c->count || strcmp(c->items[*found].image, *image) != 0)
            summary_add(&unused, text_show(*image).text, &c->arena, c->err);
    }
    summary_report(&unused, text_show(c->tree.root).text, "images that are in no list or have no usable annotation",
                   "left out; one that is meant as background needs an annotation without boxes", nullptr);
}

bool annotations_match(Collection *c)
{
    const Item *items = c->items;
    if (c->count == 0 || !items[0].source) return true;
    auto less = [=](int a, int b) {
        int order = strcmp(items[a].image, items[b].image);
        return order ? order < 0 : split_precedence(items[a].split) > split_precedence(items[b].split);
    };
    const int *order = argsort(c->count, less, &c->arena, c->err);
    if (!order) return false;
    drop_repeats(c, order);
    warn_of_unused_images(c, order);
    return !failed(c->err);
}
