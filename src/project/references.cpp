#include "project/references.h"

#include <string.h>

#include <utility>

#include "data/image_list.h"
#include "project/annotations.h"

static bool image_less(const ImageReference &a, const ImageReference &b)
{
    return a.image < b.image;
}

static void add(Collection *c, ImageReferences *all, ImageReference reference)
{
    size_t count = all->end - all->begin;
    if (arena_append(&c->arena, &all->begin, &count, reference, c->err)) all->end = all->begin + count;
}

// ---------------------------------------------------------------- XML and JSON

static bool name_less(const char *a, const char *b)
{
    return strcasecmp(a, b) < 0;
}

// For each class of `described`, whether the labels should have it. They may have been made from only some.
static const bool *wanted_classes(const Collection *c, Collection *described)
{
    const char **names = ARENA_NEW(&described->arena, const char *, c->classes, c->err);
    bool *wanted = ARENA_NEW(&described->arena, bool, described->classes, c->err);
    if (!names || !wanted) return nullptr;
    std::copy_n(c->names, c->classes, names);
    std::sort(names, names + c->classes, name_less);
    for (int id = 0; id < described->classes; id++)
        wanted[id] = std::binary_search(names, names + c->classes, described->names[id], name_less);
    if (std::count(wanted, wanted + described->classes, true) == 0) std::fill_n(wanted, described->classes, true);
    return wanted;
}

static void read_annotation_files(Collection *c, const Tree *tree, ImageReferences *all)
{
    Error not_ours = {};
    Collection described = {};
    described.tree = *tree;
    described.tree.arena = &described.arena;
    described.err = described.tree.err = &not_ours;
    const bool *wanted = read_annotations(&described) ? wanted_classes(c, &described) : nullptr;
    auto counts = [=](const Annotation &a) { return !a.difficult && wanted[a.class_id]; };
    for (const Item *item = described.items; wanted && item != described.items + described.count; item++) {
        bool has_boxes = std::any_of(item->boxes, item->boxes + item->box_count, counts);
        add(c, all, {place_of(item->image), item->source, item->split, has_boxes});
    }
    arena_free(&described.arena);
}

// ---------------------------------------------------------------- tables

static bool has_box_column(const char *heading)
{
    auto names = {"xmin", "x_min", "x_center", "x1", "bbox"};
    return std::any_of(names.begin(), names.end(), [=](const char *name) { return strcasestr(heading, name); });
}

// Returns the first cell that names an image, or null. A cell may hold a list of numbers, in brackets.
static const char *read_row(char *line, int *numbers)
{
    const char *image = nullptr;
    std::replace(line, line + strlen(line), '\\', '/');
    while (char *cell = strsep(&line, ",;\t\"")) {
        cell = text_trim(cell);
        if (!image && named_like_image(cell)) {
            image = cell;
            continue;
        }
        double number;
        while (char *part = strsep(&cell, "[]")) *numbers += text_double(part, &number);
    }
    return image;
}

static void read_table(Collection *c, const Tree *tree, const char *file, ImageReferences *all)
{
    constexpr int BOX_NUMBERS = 4;
    Error unreadable = {};
    SplitName name = split_of_file(file);
    Split split = name.plain ? name.split : SPLIT_UNSAID;
    bool of_boxes = false, is_heading = true;
    text_for_each_line(file, &unreadable, [&](char *line, int) {
        if (std::exchange(is_heading, false)) of_boxes = has_box_column(line);
        if (!split && !of_boxes) return false;
        int numbers = 0;
        const char *written = read_row(line, &numbers), *rival;
        if (const char *image = written ? tree_find(tree, &tree->image_index, written, file, split, &rival) : nullptr)
            add(c, all, {place_of(image), file, split, of_boxes && numbers >= BOX_NUMBERS});
        return true;
    });
}

// ---------------------------------------------------------------- all of them

ImageReferences references_read(Collection *c, const Tree *tree)
{
    ImageReferences all = {};
    if (!c->items[0].source) read_annotation_files(c, tree, &all);
    Paths tables = tree_select(tree, {"*.csv"});
    for (int i = 0; i < tables.count; i++) read_table(c, tree, tables.items[i], &all);
    std::stable_sort(all.begin, all.end, image_less);
    return all;
}

ImageReferences references_from_items(Collection *c, int first)
{
    ImageReferences all = {};
    for (const Item *item = c->items + first; item != c->items + c->count; item++)
        add(c, &all, {place_of(item->image), item->list, item->split, false});
    std::sort(all.begin, all.end, image_less);
    return all;
}

ImageReferences references_to(ImageReferences all, const char *image)
{
    if (all.begin == all.end) return all;
    ImageReference key = {place_of(image), nullptr, SPLIT_UNSAID, false};
    auto [begin, end] = std::equal_range(all.begin, all.end, key, image_less);
    return {begin, end};
}
