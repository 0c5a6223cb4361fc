#include "init/collection.h"

#include <stdarg.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "data/list.h"
#include "layers/layer.h"

bool collection_add(Collection *c, Item item)
{
    if (!item.image) return false;
    if (c->count == LIST_MAX_IMAGES) return fail(c->err, "more than the limit of %d images", LIST_MAX_IMAGES);
    if (strpbrk(item.image, "\r\n"))
        return fail(c->err, "%s: a list cannot hold a path with a line break; rename it", text_show(item.image).text);
    if (!(c->items = ARENA_GROW(&c->arena, Item, c->items, c->count, c->err))) return false;
    c->items[c->count++] = item;
    return true;
}

bool collection_add_list(Collection *c, const char *written, const char *naming_file, int line, Split split)
{
    const char *list = tree_locate(&c->tree, written, naming_file);
    if (!list)
        return fail(c->err,
                    "%s:%d: %s is not there, nor is any tail of that path in %s; correct the line, or delete it if the "
                    "data set has no such part",
                    text_show(naming_file).text, line, text_show(written).text, text_show(c->tree.root).text);
    Dataset listed;
    if (!list_read(list, &c->arena, &listed, c->err)) return false;
    for (const Sample *s = listed.samples; s != listed.samples + listed.count; s++) {
        Item item = {};
        item.image = s->line ? tree_locate(&c->tree, s->path, list) : s->path;
        item.split = split;
        if (!item.image)
            collection_fault(c, list, s->line, "there is no image %s", text_show(s->path).text);
        else if (!collection_add(c, item))
            return false;
    }
    return true;
}

bool collection_add_annotated(Collection *c, Item item)
{
    char *written = arena_printf(&c->arena, c->err, "%s", item.image);
    if (!written) return false;
    std::replace(written, written + strlen(written), '\\', '/');
    const char *rival;
    item.image = tree_find(&c->tree, &c->tree.image_index, written, item.source, item.split, &rival);
    if (rival)
        collection_fault(c, item.source, item.line, "%s may be any of several images, such as %s",
                         text_show(written).text, text_show(rival).text);
    else if (!item.image)
        collection_fault(c, item.source, item.line, "there is no image %s in %s", text_show(path_name(written)).text,
                         text_show(c->tree.root).text);
    if (!item.image) return true;
    if (!item.split) item.split = tree_split(&c->tree, item.image, true);
    return collection_add(c, item);
}

// A name has to survive as one line of a file.
static const char *as_line(Collection *c, const char *name)
{
    char *line = arena_printf(&c->arena, c->err, "%s", name);
    if (!line) return nullptr;
    std::replace_if(
        line, line + strlen(line), [](unsigned char letter) { return letter < ' '; }, ' ');
    line = text_trim(line);
    return *line ? line : "unnamed";
}

bool collection_add_class(Collection *c, const char *name)
{
    if (c->classes == MAX_CLASSES) return fail(c->err, "more than the limit of %d classes", MAX_CLASSES);
    if (!(c->names = ARENA_GROW(&c->arena, const char *, c->names, c->classes, c->err))) return false;
    return (c->names[c->classes++] = as_line(c, name)) != nullptr;
}

int collection_class(Collection *c, const char *name)
{
    if (!(name = as_line(c, name))) return -1;
    for (int i = 0; i < c->classes; i++)
        if (strcmp(c->names[i], name) == 0) return i;
    return collection_add_class(c, name) ? c->classes - 1 : -1;
}

bool collection_fault(Collection *c, const char *file, int line, const char *format, ...)
{
    char place[4 * sizeof(ShownText)];
    int used = snprintf(place, sizeof place, "%s:%d: ", text_show(file).text, line);
    va_list args;
    va_start(args, format);
    vsnprintf(place + used, sizeof place - used, format, args);
    va_end(args);
    tally_add(&c->faulty, place, &c->arena, c->err);
    return false;
}
