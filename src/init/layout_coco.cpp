// COCO's JSON: one file with the images, annotations and categories of a split.
#include <algorithm>

#include "base/text.h"
#include "init/collection.h"
#include "init/document.h"

// An element of one of the three lists. Ids stay text, since some tools write them so.
struct Record {
    const char *id;    // of an annotation: its image's
    const char *name;  // an image's file, a category's name, an annotation's category id
    const char *parent;
    double numbers[4];  // an image's width and height, or an annotation's bbox
    int number_count;
    double degrees;
    int line;
    bool crowd, used;
    int class_id;
};

struct Records {
    Record *begin;
    size_t count;
};

struct CocoFile {
    Collection *collection;
    const char *path;
    Arena arena;
    Records images, annotations, categories;
    Record next;
};

// ---------------------------------------------------------------- reading

static bool keep(CocoFile *f, const char *text, const char **field)
{
    return (*field = arena_printf(&f->arena, f->collection->err, "%s", text)) != nullptr;
}

// A table with an empty cell in that column exports 3 as 3.0.
static bool keep_id(CocoFile *f, const char *text, const char **field)
{
    int digits = (int)strspn(text, "0123456789");
    if (digits == 0 || strcmp(text + digits, ".0") != 0) return keep(f, text, field);
    return (*field = arena_printf(&f->arena, f->collection->err, "%.*s", digits, text)) != nullptr;
}

static bool take_number(const Document *d, const char *text, double *number)
{
    return text_double(text, number) || fail(d->err, "%s:%d: %s is \"%s\", which is not a number", d->file,
                                             document_line(d), d->path, text_show(text).text);
}

static bool take_value(CocoFile *f, const Document *d, const char *text)
{
    Record *r = &f->next;
    if (document_at(d, "annotations/*/bbox/*")) return take_number(d, text, &r->numbers[r->number_count++ % 4]);
    if (document_at(d, "images/*/width")) return take_number(d, text, &r->numbers[0]);
    if (document_at(d, "images/*/height")) return take_number(d, text, &r->numbers[1]);
    if (document_at(d, "annotations/*/attributes/rotation")) text_double(text, &r->degrees);
    if (document_at(d, "annotations/*/iscrowd")) r->crowd = *text == '1';
    if (document_at(d, "categories/*/supercategory")) return keep(f, text, &r->parent);
    for (const char *path : {"images/*/id", "categories/*/id", "annotations/*/image_id"})
        if (document_at(d, path)) return keep_id(f, text, &r->id);
    if (document_at(d, "annotations/*/category_id")) return keep_id(f, text, &r->name);
    for (const char *path : {"images/*/file_name", "categories/*/name"})
        if (document_at(d, path)) return keep(f, text, &r->name);
    return true;
}

static bool take_node(void *context, const Document *d, const char *text)
{
    CocoFile *f = (CocoFile *)context;
    if (document_below(d, "annotations/*/segmentation")) return true;  // most of the file
    if (text) return take_value(f, d, text);
    Records *list = document_at(d, "annotations/*")  ? &f->annotations
                    : document_at(d, "images/*")     ? &f->images
                    : document_at(d, "categories/*") ? &f->categories
                                                     : nullptr;
    if (!list) return true;
    if (!(list->begin = ARENA_GROW(&f->arena, Record, list->begin, list->count, d->err))) return false;
    f->next.line = document_line(d);
    list->begin[list->count++] = f->next;
    f->next = {};
    return true;
}

// ---------------------------------------------------------------- joining the lists

// Numbers come in their order.
static bool id_less(const Record &a, const Record &b)
{
    return strlen(a.id) != strlen(b.id) ? strlen(a.id) < strlen(b.id) : strcmp(a.id, b.id) < 0;
}

static Records with_id(Records sorted, const char *id)
{
    Record key = {};
    key.id = id;
    auto [begin, end] = std::equal_range(sorted.begin, sorted.begin + sorted.count, key, id_less);
    return {begin, (size_t)(end - begin)};
}

static bool sort_records(const CocoFile *f, Records list, const char *what, const char *needs, bool unique)
{
    Error *err = f->collection->err;
    Record *end = list.begin + list.count;
    for (const Record *r = list.begin; r != end; r++)
        if (!r->id || !r->name)
            return fail(err, "%s:%d: %s number %zu needs %s", text_show(f->path).text, r->line, what,
                        (size_t)(r - list.begin) + 1, needs);
    std::stable_sort(list.begin, end, id_less);
    const Record *twin = std::adjacent_find(list.begin, end, [](auto &a, auto &b) { return !id_less(a, b); });
    return !unique || twin == end ||
           fail(err, "%s:%d: a second %s with the id %s", text_show(f->path).text, twin[1].line, what,
                text_show(twin->id).text);
}

// Roboflow adds a category that is only the others' heading.
static bool is_heading(Records categories, const Record *category)
{
    auto is_child = [&](const Record &r) {
        return &r != category && r.parent && strcmp(r.parent, category->name) == 0;
    };
    return !category->used && std::any_of(categories.begin, categories.begin + categories.count, is_child);
}

// Classes go by name, since each file may number its categories in its own way.
static bool name_classes(CocoFile *f)
{
    for (const Record *a = f->annotations.begin; a != f->annotations.begin + f->annotations.count; a++) {
        if (Records category = with_id(f->categories, a->name); category.count) category.begin->used = true;
        if (with_id(f->images, a->id).count == 0)
            collection_fault(f->collection, f->path, a->line, "an annotation has the image_id %s, which no image has",
                             text_show(a->id).text);
    }
    for (Record *r = f->categories.begin; r != f->categories.begin + f->categories.count; r++)
        if (!is_heading(f->categories, r) && (r->class_id = collection_class(f->collection, r->name)) < 0) return false;
    return true;
}

static bool add_image(CocoFile *f, const Record *image, Split split)
{
    Collection *c = f->collection;
    Records own = with_id(f->annotations, image->id);
    Annotation *boxes = ARENA_NEW(&c->arena, Annotation, own.count, c->err);
    if (!boxes) return false;
    for (size_t i = 0; i < own.count; i++) {
        const Record *a = &own.begin[i];
        Records category = with_id(f->categories, a->name);
        if (category.count == 0 || a->number_count != 4) {
            collection_fault(c, f->path, a->line, "an annotation of %s has %s", text_show(image->name).text,
                             category.count ? "no bbox of four numbers" : "a category_id that no category has");
            return true;
        }
        const double *n = a->numbers;
        boxes[i] = {n[0], n[1], n[0] + n[2], n[1] + n[3], category.begin->class_id, a->crowd, a->line, a->degrees};
    }
    return collection_add_annotated(
        c, {image->name, split, f->path, image->line, image->numbers[0], image->numbers[1], boxes, (int)own.count});
}

static bool join(CocoFile *f)
{
    Collection *c = f->collection;
    c->layout = "COCO JSON";
    Split split = tree_split(&c->tree, f->path, false);
    return sort_records(f, f->images, "image", "an id and a file_name", true) &&
           sort_records(f, f->categories, "category", "an id and a name", true) &&
           sort_records(f, f->annotations, "annotation", "an image_id and a category_id", false) && name_classes(f) &&
           std::all_of(f->images.begin, f->images.begin + f->images.count,
                       [&](const Record &image) { return add_image(f, &image, split); });
}

bool read_coco(Collection *c, const char *file)
{
    CocoFile f = {c, file, {}, {}, {}, {}, {}};
    bool ok = document_read(&SYNTAX_JSON, file, take_node, &f, c->err) &&
              (f.images.count == 0 || f.categories.count == 0 || join(&f));
    arena_free(&f.arena);
    return ok;
}
