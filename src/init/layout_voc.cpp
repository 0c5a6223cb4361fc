// PASCAL VOC: an XML file per image, and perhaps lists of their names in ImageSets/Main.
#include <limits.h>
#include <math.h>

#include <algorithm>

#include "base/text.h"
#include "data/list.h"
#include "init/collection.h"
#include "init/document.h"

struct VocFile {
    Collection *collection;
    bool is_voc;
    char extension[16];  // of the image
    Item item;
    Annotation box;  // the one being read
    int bndboxes;    // of that object so far
    struct {
        bool is_rotation;
        double value;
    } attribute;  // the one being read
};

constexpr Annotation EMPTY_BOX = {NAN, NAN, NAN, NAN, -1, false, 0, 0};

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
    f->bndboxes = 0;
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
                                      document_line(d),
                                      box.degrees};
    return true;
}

// `rest` is the path below an <attribute>. Users make up attributes of their own, which may hold anything.
static void take_attribute(VocFile *f, const char *rest, const char *text)
{
    if (strcmp(rest, "/name") == 0) f->attribute.is_rotation = strcmp(text, "rotation") == 0;
    if (strcmp(rest, "/value") == 0) text_double(text, &f->attribute.value);
    if (*rest) return;
    if (f->attribute.is_rotation) f->box.degrees = f->attribute.value;
    f->attribute = {};
}

// Those of an object's parts, such as a head, are no boxes of their own. Any other that is not read would be lost.
static bool end_bndbox(VocFile *f, const Document *d)
{
    if (document_below(d, "annotation/object/part/") || !document_below(d, "annotation/")) return true;
    return (document_at(d, "annotation/object/bndbox") && ++f->bndboxes == 1) ||
           fail(d->err, "%s:%d: each <bndbox> needs an <object> of its own, directly within <annotation>", d->file,
                document_line(d));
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
    if (strcmp(path_name(d->path), "bndbox") == 0) return end_bndbox(f, d);
    if (const char *rest = document_below(d, "annotation/object/attributes/attribute")) take_attribute(f, rest, text);
    if (document_at(d, "annotation")) f->is_voc = true;
    if (document_at(d, "annotation/filename") && *path_extension(text))
        snprintf(f->extension, sizeof f->extension, "%s", path_extension(text));
    if (document_at(d, "annotation/object/difficult"))
        f->box.difficult = strcmp(text, "1") == 0 || strcasecmp(text, "true") == 0;
    if (document_at(d, "annotation/object/name") && *text)
        return (f->box.class_id = collection_class(f->collection, text)) >= 0;
    return !document_at(d, "annotation/object") || end_object(f, d);
}

// The image has the XML file's name: <filename> is often stale.
static bool read_file(Collection *c, const char *file, Split split)
{
    VocFile f = {c, false, ".jpg", {nullptr, split, file, 1, 0, 0, nullptr, 0}, EMPTY_BOX, 0, {}};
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

static bool text_less(const char *a, const char *b)
{
    return strcmp(a, b) < 0;
}

struct XmlFiles {
    Paths by_path, by_stem;
    Split *splits;  // for each of `by_path`
};

// The file that a line of an image set stands for: by its stem, as in VOC, or by its image's path. Null if there is
// none.
static const char *find_listed(const Collection *c, const XmlFiles *files, const char *list, const char *line)
{
    const char *found = nullptr, *rival;
    for (const char *end : {line + strlen(line), named_like_image(line) ? path_extension(line) : nullptr}) {
        if (found || !end) break;
        char written[PATH_MAX];
        snprintf(written, sizeof written, "Annotations/%.*s.xml", (int)(end - line), line);
        std::replace(written, written + strlen(written), '\\', '/');
        found = tree_find(&c->tree, files->by_stem, written, list, SPLIT_UNSAID, &rival);
    }
    return found;
}

// Gives the list's split to the files that it names. VOC itself has no files for its test images.
static bool read_image_set(Collection *c, const char *list, const XmlFiles *files)
{
    TextReader reader;
    if (!text_open(&reader, list, c->err)) return false;
    Split split = tree_split(&c->tree, list, false);
    const char **begin = files->by_path.items, **end = begin + files->by_path.count;
    while (const char *line = text_next(&reader, c->err)) {
        if (const char *file = find_listed(c, files, list, line))
            files->splits[std::lower_bound(begin, end, file, text_less) - begin] = split;
        else if (split != SPLIT_TEST)
            collection_fault(c, list, reader.line, "there is no XML file, or more than one, for %s",
                             text_show(line).text);
    }
    text_close(&reader);
    return !reader.broken;
}

// The other folders of ImageSets are for other tasks.
static bool is_image_set(const Tree *tree, const char *list)
{
    const char *sets = strcasestr(list + strlen(tree->root), "/ImageSets/");
    const char *rest = sets ? sets + strlen("/ImageSets/") : nullptr;
    return rest && (rest == path_name(list) || strncasecmp(rest, "Main/", strlen("Main/")) == 0);
}

// Without ImageSets the lists may lie anywhere, if there is one for training.
static bool has_loose_lists(const Tree *tree)
{
    Paths lists = tree_select(tree, {"trainval.txt", "train.txt"});
    return lists.count > 0 && std::none_of(lists.items, lists.items + lists.count, [=](const char *list) {
               return strcasestr(list + strlen(tree->root), "/ImageSets/") != nullptr;
           });
}

// Later lists take files from earlier ones. Where there are lists, a file in none of them is left out.
static bool assign_splits(Collection *c, const XmlFiles *files)
{
    bool loose = has_loose_lists(&c->tree);
    for (const char *name : {"trainval.txt", "test.txt", "train.txt", "val.txt", "valid.txt", "validation.txt"}) {
        Paths lists = tree_select(&c->tree, {name});
        for (const char **list = lists.items; list != lists.items + lists.count; list++)
            if ((loose || is_image_set(&c->tree, *list)) && !read_image_set(c, *list, files)) return false;
    }
    Split *splits = files->splits;
    int count = files->by_path.count;
    bool has_lists = std::count(splits, splits + count, SPLIT_UNSAID) < count;
    for (int i = 0; i < count; i++)
        if (!splits[i]) splits[i] = has_lists ? SPLIT_LEFT_OUT : tree_split(&c->tree, files->by_path.items[i], true);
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
    std::copy(c->names, end, met);
    std::sort(c->names + first, end, text_less);
    each_box(c, [&](Annotation &a) {
        if (a.class_id >= first)
            a.class_id = (int)(std::lower_bound(c->names + first, end, met[a.class_id], text_less) - c->names);
    });
    return true;
}

bool read_voc(Collection *c)
{
    Paths paths = tree_select(&c->tree, {"*.xml"});
    if (paths.count == 0) return true;
    std::sort(paths.items, paths.items + paths.count, text_less);
    XmlFiles files = {paths, tree_sort_by_stem(&c->tree, paths), ARENA_NEW(&c->arena, Split, paths.count, c->err)};
    if (failed(c->err) || !document_readable(&SYNTAX_XML, paths.items[0], c->err) || !assign_splits(c, &files))
        return false;
    int given_classes = c->classes;
    for (int i = 0; i < paths.count; i++)
        if (files.splits[i] != SPLIT_LEFT_OUT && !read_file(c, paths.items[i], files.splits[i])) return false;
    count_from_zero(c);
    return sort_classes(c, given_classes);
}
