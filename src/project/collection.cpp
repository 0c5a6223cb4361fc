#include "project/collection.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "data/image_list.h"
#include "data/paths.h"
#include "layers/layer.h"

const char *label_file_of(const char *image, Arena *arena, Error *err)
{
    Candidates labels;
    int found = label_candidates(image, arena, &labels, err) ? label_candidates_find(&labels) : -1;
    return found < 0 ? nullptr : labels.paths[found];
}

bool has_label_file(const char *image, Error *err)
{
    Arena scratch = {};
    bool found = label_file_of(image, &scratch, err) != nullptr;
    arena_free(&scratch);
    return found;
}

bool is_label_file(const char *file)
{
    return has_line(file, 1, [](char *line) {
        constexpr int FIELDS = 5;
        int numbers = 0;
        double number;
        for (const char *field; numbers < FIELDS && (field = text_field(&line)) && text_double(field, &number);)
            numbers++;
        return numbers == FIELDS;
    });
}

Paths collection_images(Collection *c)
{
    const char **images = ARENA_NEW(&c->arena, const char *, c->count, c->err);
    if (!images) return {};
    std::transform(c->items, c->items + c->count, images, [](const Item &item) { return item.image; });
    return {images, c->count};
}

const char *collection_real_path(Collection *c, const char *image)
{
    char real[PATH_MAX];
    const char *copy = realpath(image, real) ? arena_strdup(&c->arena, real, c->err) : nullptr;
    return copy ? copy : image;
}

int collection_count(const Collection *c, Split split)
{
    return (int)std::count_if(c->items, c->items + c->count, [=](const Item &item) { return item.split == split; });
}

bool collection_add(Collection *c, Item item)
{
    if (!item.image) return false;
    if (c->count == LIST_MAX_IMAGES) return fail(c->err, "more than the limit of %d images", LIST_MAX_IMAGES);
    if (strpbrk(item.image, "\r\n"))
        return fail(c->err, "%s: a list cannot hold a path with a line break; rename it", text_show(item.image).text);
    return arena_append(&c->arena, &c->items, &c->count, item, c->err);
}

// Lists as VOC has them hold names alone, even without the extension. Null if there is no such image, or several.
static const char *find_listed(Collection *c, const char *written, const char *list, Split split)
{
    bool is_whole = named_like_image(written);
    const char *image = tree_locate(&c->tree, written, list), *rival;
    if (image && (is_whole || !folder_exists(image))) return image;
    if (!c->tree.scanned || (is_whole && strpbrk(written, "/\\"))) return nullptr;
    if (!is_whole && !(written = arena_printf(&c->arena, c->err, "%s.jpg", written))) return nullptr;
    return tree_find(&c->tree, &c->tree.image_index, written, list, split, &rival);
}

// A competition lists test images that it keeps to itself.
bool collection_add_listed(Collection *c, const char *list, Split split)
{
    Item item = {};
    item.split = split;
    item.image = item.list = list;
    if (named_like_image(list) && !folder_exists(list)) return collection_add(c, item);
    Dataset listed;
    if (!list_read(list, &c->arena, &listed, c->err)) return false;
    for (const Sample *s = listed.samples; s != listed.samples + listed.count; s++) {
        item.image = s->line ? find_listed(c, s->path, list, split) : s->path;
        if (item.image && !collection_add(c, item)) return false;
        if (s->line && !item.image && split != SPLIT_TEST)
            collection_error(c, list, s->line, "there is no image %s%s", text_show(s->path).text,
                             strpbrk(s->path, "/\\") ? "" : ", or more than one");
    }
    return true;
}

bool collection_add_list(Collection *c, const char *written, const char *naming_file, int line, Split split)
{
    if (const char *list = tree_locate(&c->tree, written, naming_file)) return collection_add_listed(c, list, split);
    return fail_at(c->err, naming_file, line,
                   "%s is not there, nor is any tail of that path in %s; correct the line, or delete it if the "
                   "data set has no such part",
                   text_show(written).text, text_show(c->tree.root).text);
}

bool collection_add_annotated(Collection *c, Item item)
{
    char *written = arena_strdup(&c->arena, item.image, c->err);
    if (!written) return false;
    std::replace(written, written + strlen(written), '\\', '/');
    const char *rival;
    item.image = tree_find(&c->tree, &c->tree.image_index, written, item.source, item.split, &rival);
    if (rival)
        collection_error(c, item.source, item.line, "%s may be any of several images, such as %s",
                         text_show(written).text, text_show(rival).text);
    else if (!item.image)
        collection_error(c, item.source, item.line, "there is no image %s in %s", text_show(path_name(written)).text,
                         text_show(c->tree.root).text);
    if (!item.image) return true;
    if (!item.split) item.split = tree_split(&c->tree, item.image, true);
    return collection_add(c, item);
}

// A name has to survive as one line of a file.
bool collection_add_class(Collection *c, const char *name)
{
    if (c->classes == MAX_CLASSES) return fail(c->err, "more than the limit of %d classes", MAX_CLASSES);
    char *line = arena_strdup(&c->arena, name, c->err);
    if (!line) return false;
    auto is_control = [](unsigned char letter) { return letter < ' '; };
    std::replace_if(line, line + strlen(line), is_control, ' ');
    line = text_trim(line);
    return arena_append(&c->arena, &c->names, &c->classes, *line ? line : "unnamed", c->err);
}

bool collection_number_classes(Collection *c, int count)
{
    while (c->classes < count) {
        const char *number = arena_printf(&c->arena, c->err, "%d", c->classes);
        if (!number || !collection_add_class(c, number)) return false;
    }
    return true;
}

bool collection_error(Collection *c, const char *file, int line, const char *format, ...)
{
    char text[3 * sizeof(ShownText)] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    summary_addf(&c->invalid, &c->arena, c->err, "%s:%d: %s", text_show(file).text, line, text);
    return false;
}
