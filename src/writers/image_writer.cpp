#include "writers/image_writer.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"

constexpr int MAX_WAITING = 64;

struct Sketch {
    const char *image, *picture;  // paths
    Objects objects;
    Error err;
};

bool gallery_holds(const char *path)
{
    char folder[PATH_MAX], file[PATH_MAX];
    if (!realpath(GALLERY_FOLDER, folder) || !realpath(path, file)) return false;
    size_t length = strlen(folder);
    return path_name(file) == file + length + 1 && strncmp(file, folder, length) == 0;
}

// Case is disregarded, as some file systems do.
static bool names_repeat(const Sample *images, int count, Error *err)
{
    Arena arena = {};
    const char **stems = ARENA_NEW(&arena, const char *, count, err);
    for (int i = 0; i < count && !failed(err); i++) stems[i] = path_stem(images[i].path, &arena, err);
    bool repeat = false;
    if (!failed(err))
        std::sort(stems, stems + count, [](const char *a, const char *b) { return strcasecmp(a, b) < 0; });
    for (int i = 1; i < count && !failed(err); i++) repeat |= strcasecmp(stems[i - 1], stems[i]) == 0;
    arena_free(&arena);
    return repeat;
}

bool gallery_open(Gallery *gallery, const Sample *images, int count, Error *err)
{
    gallery->numbered = names_repeat(images, count, err);
    return !failed(err) && folder_prepare(GALLERY_FOLDER, err);
}

bool gallery_add(Gallery *g, const Sample *image, const Objects *objects, Pool *pool, Error *err)
{
    if (!g->waiting) g->waiting = ARENA_NEW(&g->arena, Sketch, MAX_WAITING, err);
    Object *items = ARENA_NEW(&g->arena, Object, objects->count, err);
    const char *stem = path_stem(image->path, &g->arena, err);
    if (!g->waiting || !items || !stem) return false;
    Sketch *sketch = &g->waiting[g->waiting_count++];
    sketch->image = image->path;
    sketch->picture = g->numbered
                          ? arena_printf(&g->arena, err, "%s/%d_%s.jpg", GALLERY_FOLDER, image->position + 1, stem)
                          : arena_printf(&g->arena, err, "%s/%s.jpg", GALLERY_FOLDER, stem);
    sketch->objects = {items, objects->count};
    std::copy_n(objects->items, objects->count, items);
    return sketch->picture && (g->waiting_count < MAX_WAITING || gallery_flush(g, pool, err));
}

static void draw(Sketch *sketch, ValueRange range)
{
    Image image = {};
    if (image_load(sketch->image, {3, range}, 0, &image, &sketch->err)) {
        objects_draw(&sketch->objects, &image);
        image_save(sketch->picture, &image, &sketch->err);
    }
    image_free(&image);
}

bool gallery_flush(Gallery *g, Pool *pool, Error *err)
{
    pool_for(pool, g->waiting_count, [&](int i, int) { draw(&g->waiting[i], g->pixel_range); });
    for (int i = 0; i < g->waiting_count; i++)
        if (failed(&g->waiting[i].err)) return fail_with(err, &g->waiting[i].err);
    g->saved += g->waiting_count;
    gallery_close(g);
    return true;
}

void gallery_close(Gallery *gallery)
{
    arena_free(&gallery->arena);
    gallery->waiting = nullptr;
    gallery->waiting_count = 0;
}
