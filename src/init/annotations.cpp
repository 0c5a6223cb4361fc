#include "init/annotations.h"

#include <math.h>
#include <string.h>

#include "base/order.h"
#include "base/path.h"
#include "base/text.h"
#include "data/labels.h"
#include "image/image.h"

// ---------------------------------------------------------------- one item for each image

static bool same_boxes(const Item *a, const Item *b)
{
    auto same = [](const Annotation &p, const Annotation &q) {
        return p.class_id == q.class_id && p.left == q.left && p.top == q.top && p.right == q.right &&
               p.bottom == q.bottom && p.degrees == q.degrees;
    };
    return std::is_permutation(a->boxes, a->boxes + a->box_count, b->boxes, b->boxes + b->box_count, same);
}

// A file of all images, or `trainval`, often lies beside those of the split. What is held out must stay so.
static int precedence(Split split)
{
    return split == SPLIT_VALID ? 0 : split == SPLIT_TEST ? 1 : 2;
}

// `order` has the items of an image side by side, and first the one that counts.
static void drop_repeats(Collection *c, const int *order)
{
    FaultTally repeated = {};
    Item *first = &c->items[order[0]];
    for (int i = 1; i < c->count; i++) {
        Item *item = &c->items[order[i]];
        if (strcmp(item->image, first->image) != 0) {
            first = item;
            continue;
        }
        item->split = SPLIT_LEFT_OUT;
        if (same_boxes(first, item)) {
            tally_addf(&repeated, &c->arena, c->err, "%s:%d and %s:%d", text_show(first->source).text, first->line,
                       text_show(item->source).text, item->line);
            continue;
        }
        first->split = SPLIT_LEFT_OUT;
        collection_fault(c, item->source, item->line, "%s has other boxes in %s:%d", text_show(item->image).text,
                         text_show(first->source).text, first->line);
    }
    tally_report(&repeated, text_show(c->tree.root).text, "images that are described again",
                 "each is used once, and not for training if it is held out", nullptr);
}

static void warn_of_unused_images(Collection *c, const int *order)
{
    FaultTally unused = {};
    Paths images = c->tree.images;
    for (const char **image = images.items; image != images.items + images.count; image++) {
        auto is_before = [=](int i) { return strcmp(c->items[i].image, *image) < 0; };
        const int *found = std::partition_point(order, order + c->count, is_before);
        if (found == order + c->count || strcmp(c->items[*found].image, *image) != 0)
            tally_add(&unused, text_show(*image).text, &c->arena, c->err);
    }
    tally_report(&unused, text_show(c->tree.root).text, "images that are in no list or have no usable annotation",
                 "left out", nullptr);
}

bool annotations_match(Collection *c)
{
    const Item *items = c->items;
    if (c->count == 0 || !items[0].source) return true;
    auto less = [=](int a, int b) {
        int order = strcmp(items[a].image, items[b].image);
        return order ? order < 0 : precedence(items[a].split) < precedence(items[b].split);
    };
    const int *order = order_by(c->count, less, &c->arena, c->err);
    if (!order) return false;
    drop_repeats(c, order);
    warn_of_unused_images(c, order);
    return !failed(c->err);
}

// ---------------------------------------------------------------- sizes

// Null if there is nothing wrong with it.
static const char *box_fault(const Annotation *a, const Item *item)
{
    double x = (a->left + a->right) / 2, y = (a->top + a->bottom) / 2, w = a->right - a->left, h = a->bottom - a->top;
    if (w > 0 && h > 0 && w * h < 1 && a->left <= 1 && a->top <= 1 && w <= 1 && h <= 1)
        return "is in fractions, not in pixels of";
    bool fits = x >= 0 && x <= item->w && y >= 0 && y <= item->h && w >= 0 && w <= LABELS_LARGEST_FRACTION * item->w &&
                h >= 0 && h <= LABELS_LARGEST_FRACTION * item->h;
    return fits ? nullptr : "does not fit";
}

static bool check_boxes(Collection *c, const Item *item)
{
    for (const Annotation *a = item->boxes; a != item->boxes + item->box_count; a++)
        if (const char *fault = box_fault(a, item))
            return collection_fault(c, item->source, a->line, "a box of %g x %g at (%g, %g) %s %s, which is %g x %g",
                                    a->right - a->left, a->bottom - a->top, a->left, a->top, fault,
                                    text_show(path_name(item->image)).text, item->w, item->h);
    return true;
}

// Boxes are in pixels of the size that is stated, and so stay right if the image has been scaled since.
static bool check_item(Collection *c, Item *item, FaultTally *scaled)
{
    Error cause = {};
    ImageInfo info;
    if (!image_probe(item->image, &info, &cause))
        return collection_fault(c, item->source, item->line, "%s", cause.message);
    if (item->w <= 0 || item->h <= 0) item->w = info.w, item->h = info.h;
    if (item->w == info.w && item->h == info.h) return check_boxes(c, item);
    fail(&cause, "%s is %d x %d%s, not %g x %g", text_show(item->image).text, info.w, info.h,
         info.turned ? " when turned upright by its EXIF orientation" : "", item->w, item->h);
    if (item->w == info.h && item->h == info.w)
        return collection_fault(c, item->source, item->line, "%s; it was labelled sideways", cause.message);
    tally_add(scaled, cause.message, &c->arena, c->err);
    return check_boxes(c, item);
}

// A turned box becomes the upright one around it.
static void set_upright(Annotation &a)
{
    double cosine = fabs(cos(a.degrees * M_PI / 180)), sine = fabs(sin(a.degrees * M_PI / 180));
    double w = a.right - a.left, h = a.bottom - a.top;
    double wider = (w * cosine + h * sine - w) / 2, taller = (w * sine + h * cosine - h) / 2;
    a = {a.left - wider, a.top - taller, a.right + wider, a.bottom + taller, a.class_id, a.difficult, a.line, 0};
}

void annotations_check(Collection *c)
{
    FaultTally scaled = {};
    for (Item *item = c->items; item != c->items + c->count; item++) {
        if (!item->source || item->split == SPLIT_LEFT_OUT) continue;
        if (!check_item(c, item, &scaled)) item->split = SPLIT_LEFT_OUT;
        std::for_each(item->boxes, item->boxes + item->box_count, set_upright);
    }
    tally_report(&scaled, text_show(c->tree.root).text, "images of another size than their annotations state",
                 "the boxes are scaled along", nullptr);
}
