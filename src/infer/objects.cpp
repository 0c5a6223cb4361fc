#include "infer/objects.h"

#include <stdio.h>
#include <string.h>

#include <algorithm>

#include "image/draw.h"

constexpr char HIDDEN_PREFIX[] = "dont_show";

static bool add_box(const Detections *found, int i, const char *const *names, Arena *arena, Objects *objects,
                    Error *err)
{
    const float *scores = found->scores + (size_t)i * found->classes;
    int first = objects->count;
    for (int c = 0; c < found->classes; c++) {
        if (!(scores[c] > 0) || strncmp(names[c], HIDDEN_PREFIX, strlen(HIDDEN_PREFIX)) == 0) continue;
        objects->items = ARENA_GROW(arena, Object, objects->items, objects->count, err);
        if (!objects->items) return false;
        objects->items[objects->count++] = {found->boxes[i], c, names[c], scores[c], false};
    }
    if (objects->count == first) return true;
    Object *begin = objects->items + first, *end = objects->items + objects->count;
    Object *best = std::max_element(begin, end, [](const Object &a, const Object &b) { return a.score < b.score; });
    best->best = true;
    std::rotate(begin, best, best + 1);
    return true;
}

static float left_edge(Box box)
{
    return box.x - box.w / 2;
}

bool objects_list(const Detections *found, const char *const *names, Arena *arena, Objects *objects, Error *err)
{
    *objects = {};
    for (int i = 0; i < found->count; i++)
        if (!add_box(found, i, names, arena, objects, err)) return false;
    std::stable_sort(objects->items, objects->items + objects->count,
                     [](const Object &a, const Object &b) { return left_edge(a.box) < left_edge(b.box); });
    return true;
}

void objects_print(const Objects *objects, bool coordinates, int w, int h)
{
    for (int i = 0; i < objects->count; i++) {
        const Object *o = &objects->items[i];
        printf("%s: %.0f%%", o->name, 100 * o->score);
        if (coordinates)
            printf("\t(left_x: %4.0f   top_y: %4.0f   width: %4.0f   height: %4.0f)", roundf(left_edge(o->box) * w),
                   roundf((o->box.y - o->box.h / 2) * h), roundf(o->box.w * w), roundf(o->box.h * h));
        putchar('\n');
    }
}

void objects_draw(const Objects *objects, Image *image)
{
    for (int i = 0; i < objects->count;) {
        const Object *best = &objects->items[i++];
        char label[256];
        size_t used = snprintf(label, sizeof label, "%s %.2f", best->name, best->score);
        for (; i < objects->count && !objects->items[i].best; i++)
            if (used < sizeof label)
                used += snprintf(label + used, sizeof label - used, ", %s", objects->items[i].name);
        draw_labelled_box(image, best->box, best->class_id, label);
    }
}
