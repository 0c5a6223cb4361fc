#include "heads/class_tree.h"

#include <string.h>

#include "base/text.h"

// The number at the end of each line of a file, as a float, which is exact for a class.
struct FileColumn {
    float *values;
    int count;
};

// `take` gets a line and its place in the column, and returns null, or what the line should have been.
template <typename Take>
static bool read_column(Section *s, const char *key, FileColumn *column, Take take)
{
    Error inner = {};
    const char *file = section_text(s, key, "");
    text_for_each_line(file, &inner, [&](char *text, int line) {
        int value = 0;
        if (column->count == MAX_CLASSES)
            return fail(&inner, "%s has more than %d lines", text_show(file).text, MAX_CLASSES);
        if (const char *wanted = take(text, column->count, &value))
            return fail_at(&inner, file, line, "\"%s\" is not %s", text_show(text).text, wanted);
        return arena_append(s->arena, &column->values, &column->count, (float)value, &inner);
    });
    return !failed(&inner) || section_fail(s, key, "%s", inner.message);
}

static const char *take_parent(const char *line, int own, int *parent)
{
    const char *number = line + strlen(line);
    while (number > line && !text_is_blank(number[-1])) number--;
    if (number > line && text_int(number, parent) && *parent >= -1 && *parent < own) return nullptr;
    return "a name and its parent, which is -1 or the number, from 0, of an earlier line";
}

int tree_read(const Layer *l, Section *s, Parser *parser, int classes)
{
    FileColumn parents = {};
    if (!section_has(s, "tree") || !read_column(s, "tree", &parents, take_parent) || section_invalid(s, "classes"))
        return NO_PARAM;
    if (parents.count != classes) {
        section_fail(s, "tree", "the file has %d classes, but the head has %d (%s)", parents.count, classes,
                     section_place(s, "classes").text);
        return NO_PARAM;
    }
    float *tree = ARENA_NEW(s->arena, float, (size_t)classes *TREE_ENTRIES, s->err);
    if (!tree) return NO_PARAM;
    for (int c = 0, first = 0, end = 0; c < classes; c++) {
        if (c == end) first = c;
        while (end < classes && parents.values[end] == parents.values[first]) end++;
        float *node = tree + (size_t)c * TREE_ENTRIES;
        node[TREE_PARENT] = parents.values[c];
        node[TREE_FIRST] = (float)first;
        node[TREE_END] = (float)end;
    }
    return params_add_constants(parser->layout, l->index, tree, classes * TREE_ENTRIES, s->arena, s->err);
}

int map_read(const Layer *l, Section *s, Parser *parser, int classes)
{
    char wanted[64] = "";
    TEXT_APPEND(wanted, "a class from 0 to %d", classes - 1);
    auto take_class = [&](const char *line, int, int *c) {
        return text_int(line, c) && *c >= 0 && *c < classes ? nullptr : wanted;
    };
    FileColumn map = {};
    if (!section_has(s, "map") || section_invalid(s, "classes") || !read_column(s, "map", &map, take_class))
        return NO_PARAM;
    if (map.count > 0) return params_add_constants(parser->layout, l->index, map.values, map.count, s->arena, s->err);
    section_fail(s, "map", "the file is empty; give each class of the labels a line with its class in this head");
    return NO_PARAM;
}
