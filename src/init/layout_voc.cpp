// PASCAL VOC: an XML file per image, and perhaps lists of their names in ImageSets/Main.
#include <limits.h>
#include <math.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "init/collection.h"
#include "init/document.h"

struct VocFile {
    Collection *collection;
    bool is_voc;
    char extension[16];  // of the image
    Item item;
    Annotation box;  // the one being read
};

constexpr Annotation EMPTY_BOX = {NAN, NAN, NAN, NAN, -1, false, 0};

static bool take_number(const Document *d, const char *text, double *number)
{
    return !*text || text_double(text, number) ||
           fail(d->err, "%s:%d: <%s> holds \"%s\", which is not a number", d->file, document_line(d),
                path_name(d->path), text_show(text).text);
}

static bool end_object(VocFile *f, const Document *d)
{
    Annotation box = f->box;
    Item *item = &f->item;
    f->box = EMPTY_BOX;
    if (box.class_id < 0 || isnan(box.left + box.top + box.right + box.bottom))
        return fail(d->err, "%s:%d: an <object> needs a <name>, and a <bndbox> with xmin, ymin, xmax and ymax", d->file,
                    document_line(d));
    if (!(item->boxes = ARENA_GROW(&f->collection->arena, Annotation, item->boxes, item->box_count, d->err)))
        return false;
    item->boxes[item->box_count++] = {fmin(box.left, box.right),
                                      fmin(box.top, box.bottom),
                                      fmax(box.left, box.right),
                                      fmax(box.top, box.bottom),
                                      box.class_id,
                                      box.difficult,
                                      document_line(d)};
    return true;
}

static bool take_node(void *context, const Document *d, const char *text)
{
    VocFile *f = (VocFile *)context;
    const struct {
        const char *path;
        double *number;
    } numbers[] = {{"annotation/size/width", &f->item.w},
                   {"annotation/size/height", &f->item.h},
                   {"annotation/object/bndbox/xmin", &f->box.left},
                   {"annotation/object/bndbox/ymin", &f->box.top},
                   {"annotation/object/bndbox/xmax", &f->box.right},
                   {"annotation/object/bndbox/ymax", &f->box.bottom}};
    for (const auto &field : numbers)
        if (document_at(d, field.path)) return take_number(d, text, field.number);
    if (document_at(d, "annotation")) f->is_voc = true;
    if (document_at(d, "annotation/filename") && *path_extension(text))
        snprintf(f->extension, sizeof f->extension, "%s", path_extension(text));
    if (document_at(d, "annotation/object/difficult")) f->box.difficult = strcmp(text, "1") == 0;
    if (document_at(d, "annotation/object/name") && *text)
        return (f->box.class_id = collection_class(f->collection, text)) >= 0;
    return !document_at(d, "annotation/object") || end_object(f, d);
}

// The image has the XML file's name: <filename> is often stale.
static bool read_file(Collection *c, const char *file, Split split)
{
    VocFile f = {c, false, ".jpg", {nullptr, split, file, 1, 0, 0, nullptr, 0}, EMPTY_BOX};
    Error cause = {};
    bool sound = document_read(&SYNTAX_XML, file, take_node, &f, &cause);
    if (!sound) tally_add(&c->faulty, cause.message, &c->arena, c->err);
    if (f.is_voc || !sound) c->layout = "VOC XML";
    if (!f.is_voc || !sound) return !failed(c->err);
    const char *below_root = file + strlen(c->tree.root) + 1;
    f.item.image =
        arena_printf(&c->arena, c->err, "%.*s%s", (int)(path_extension(file) - below_root), below_root, f.extension);
    return f.item.image && collection_add_annotated(c, f.item);
}

// Gives the split to the files that `list` names. `folder_length` bytes of its path lead to Annotations.
static bool read_image_set(Collection *c, const char *list, int folder_length, Split split, Paths files, Split *splits)
{
    TextReader reader;
    if (!text_open(&reader, list, c->err)) return false;
    const char **end = files.items + files.count;
    while (const char *name = text_next(&reader, c->err)) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/Annotations/%s.xml", folder_length, list, name);
        const char **found = std::partition_point(files.items, end, [&](const char *f) { return strcmp(f, path) < 0; });
        if (found < end && strcmp(*found, path) == 0) splits[found - files.items] = split;
    }
    text_close(&reader);
    return !reader.broken;
}

// Later lists take files from earlier ones. Where there are lists, a file in none of them is left out.
static bool assign_splits(Collection *c, Paths files, Split *splits)
{
    for (const char *name : {"trainval.txt", "test.txt", "train.txt", "val.txt"}) {
        Paths lists = tree_select(&c->tree, {name});
        for (const char **list = lists.items; list != lists.items + lists.count; list++) {
            const char *sets = strstr(*list + strlen(c->tree.root), "/ImageSets/Main/");
            if (sets &&
                !read_image_set(c, *list, (int)(sets - *list), tree_split(&c->tree, *list, false), files, splits))
                return false;
        }
    }
    int unlisted = (int)std::count(splits, splits + files.count, SPLIT_UNSAID);
    bool has_lists = unlisted < files.count;
    if (has_lists && unlisted) note("%d XML files are in no list of ImageSets/Main, and are left out", unlisted);
    for (int i = 0; i < files.count; i++)
        if (!splits[i]) splits[i] = has_lists ? SPLIT_LEFT_OUT : tree_split(&c->tree, files.items[i], true);
    return true;
}

template <typename Visit>
static void each_box(Collection *c, Visit visit)
{
    for (Item *item = c->items; item != c->items + c->count; item++)
        std::for_each(item->boxes, item->boxes + item->box_count, visit);
}

// VOC counts pixels from 1, and a box includes its last. Many tools write plain edges, which a value below 1 betrays.
static void count_from_zero(Collection *c)
{
    bool from_one = true;
    each_box(c, [&](const Annotation &a) { from_one &= a.left >= 1 && a.top >= 1; });
    if (from_one) each_box(c, [](Annotation &a) { a.left--, a.top--; });
}

// Those from `first` on, which no file of names has put in order.
static bool sort_classes(Collection *c, int first)
{
    const char **met = ARENA_NEW(&c->arena, const char *, c->classes, c->err), **end = c->names + c->classes;
    if (!met) return false;
    auto less = [](const char *a, const char *b) { return strcmp(a, b) < 0; };
    std::copy(c->names, end, met);
    std::sort(c->names + first, end, less);
    each_box(c, [&](Annotation &a) {
        if (a.class_id >= first)
            a.class_id = (int)(std::lower_bound(c->names + first, end, met[a.class_id], less) - c->names);
    });
    return true;
}

bool read_voc(Collection *c)
{
    Paths files = tree_select(&c->tree, {"*.xml"});
    if (files.count == 0) return true;
    int given_classes = c->classes;
    Split *splits = ARENA_NEW(&c->arena, Split, files.count, c->err);
    if (!splits || !document_readable(&SYNTAX_XML, files.items[0], c->err) || !assign_splits(c, files, splits))
        return false;
    for (int i = 0; i < files.count; i++)
        if (splits[i] != SPLIT_LEFT_OUT && !read_file(c, files.items[i], splits[i])) return false;
    count_from_zero(c);
    return sort_classes(c, given_classes);
}
