// The data.yaml of Ultralytics, which Roboflow writes too. Its labels are Darknet's.
#include <algorithm>

#include "base/text.h"
#include "init/collection.h"
#include "init/document.h"
#include "layers/layer.h"

// A class's name or a split's path, with the class's number or the Split.
struct YamlEntry {
    const char *text;
    int number, line;
};

struct YamlEntries {
    YamlEntry *items;
    int count;
};

struct DataYaml {
    Collection *collection;
    const char *base;
    YamlEntry stated;  // nc
    YamlEntries names, lists;
};

static bool add_entry(Collection *c, YamlEntries *entries, const char *text, int number, int line)
{
    if (!(entries->items = ARENA_GROW(&c->arena, YamlEntry, entries->items, entries->count, c->err))) return false;
    entries->items[entries->count] = {arena_printf(&c->arena, c->err, "%s", text), number, line};
    return entries->items[entries->count++].text != nullptr;
}

static bool take_name(DataYaml *y, const Document *d, const char *key, const char *text)
{
    int number = y->names.count;
    if (text && (strcmp(key, "*") == 0 || text_int(key, &number)))
        return add_entry(y->collection, &y->names, text, number, document_line(d));
    return fail(d->err, "%s:%d: write `names` as a list, or as lines such as 0: cat", d->file, document_line(d));
}

static bool take_node(void *context, const Document *d, const char *text)
{
    static const struct {
        const char *one, *several;
        Split split;
    } LISTS[] = {{"train", "train/*", SPLIT_TRAIN},
                 {"val", "val/*", SPLIT_VALID},
                 {"valid", "valid/*", SPLIT_VALID},
                 {"validation", "validation/*", SPLIT_VALID},
                 {"test", "test/*", SPLIT_TEST}};
    DataYaml *y = (DataYaml *)context;
    Collection *c = y->collection;
    if (const char *key = document_below(d, "names/")) return take_name(y, d, key, text);
    if (!text || !*text) return true;
    if (document_at(d, "names")) return take_name(y, d, "", nullptr);
    if (document_at(d, "path")) return (y->base = arena_printf(&c->arena, c->err, "%s", text)) != nullptr;
    if (document_at(d, "kpt_shape/*"))
        return fail(d->err,
                    "%s:%d: these labels hold key points, which would be taken for polygons; keep the first five "
                    "numbers of each line, and delete kpt_shape",
                    d->file, document_line(d));
    if (document_at(d, "nc")) {
        y->stated.line = document_line(d);
        return (text_int(text, &y->stated.number) && y->stated.number >= 1 && y->stated.number <= MAX_CLASSES) ||
               fail(d->err, "%s:%d: nc: %s: use a number from 1 to %d", d->file, y->stated.line, text_show(text).text,
                    MAX_CLASSES);
    }
    // CVAT uses the names of its subsets as keys, such as Train.
    for (const auto &list : LISTS)
        if (strcasecmp(d->path, list.one) == 0 || strcasecmp(d->path, list.several) == 0)
            return add_entry(c, &y->lists, text, list.split, document_line(d));
    return true;
}

static bool take_names(Collection *c, DataYaml *y, const char *file)
{
    YamlEntry *names = y->names.items;
    int count = y->names.count;
    if (count && y->stated.line && y->stated.number != count)
        return fail(c->err, "%s:%d: nc is %d, but `names` has %d", text_show(file).text, y->stated.line,
                    y->stated.number, count);
    if (count) c->names_file = file;
    std::stable_sort(names, names + count, [](const YamlEntry &a, const YamlEntry &b) { return a.number < b.number; });
    for (int i = 0; i < count; i++) {
        if (names[i].number != i)
            return fail(c->err, "%s:%d: class %d stands where %d is due; number the classes from 0, without gaps",
                        text_show(file).text, names[i].line, names[i].number, i);
        if (!collection_add_class(c, names[i].text)) return false;
    }
    return true;
}

static bool has_list(const DataYaml *y, Split split)
{
    return std::any_of(y->lists.items, y->lists.items + y->lists.count,
                       [=](const YamlEntry &list) { return list.number == split; });
}

// `test` is seldom there, and matters only in the absence of `val`.
static bool take_list(Collection *c, const DataYaml *y, const YamlEntry *list, const char *file)
{
    bool relative = y->base && *list->text != '/';
    const char *written = relative ? arena_printf(&c->arena, c->err, "%s/%s", y->base, list->text) : list->text;
    if (!written) return false;
    bool unneeded = list->number == SPLIT_TEST && (has_list(y, SPLIT_VALID) || !tree_locate(&c->tree, written, file));
    return unneeded || collection_add_list(c, written, file, list->line, (Split)list->number);
}

// The settings of a training run have a key `val` too.
static bool describes_data_set(const DataYaml *y)
{
    return y->names.count > 0 || has_list(y, SPLIT_TRAIN);
}

bool is_other_yaml(Collection *c, const char *file)
{
    DataYaml y = {c, nullptr, {}, {}, {}};
    Error told_later = {};
    return document_read(&SYNTAX_YAML, file, take_node, &y, &told_later) && !describes_data_set(&y);
}

bool read_ultralytics(Collection *c, const char *file)
{
    DataYaml y = {c, nullptr, {}, {}, {}};
    if (!document_read(&SYNTAX_YAML, file, take_node, &y, c->err)) return false;
    if (!describes_data_set(&y)) return true;
    if (!take_names(c, &y, file)) return false;
    if (y.lists.count == 0) return read_darknet_folder(c);
    c->layout = "an Ultralytics or Roboflow data set";
    return std::all_of(y.lists.items, y.lists.items + y.lists.count,
                       [&](const YamlEntry &list) { return take_list(c, &y, &list, file); });
}
