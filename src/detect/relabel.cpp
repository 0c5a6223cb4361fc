#include "detect/relabel.h"

#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"

constexpr size_t LARGEST_OLD_FILE = 256 * MIB;

struct Bytes {
    char *data;
    size_t size;
};

// The caller frees `text->data`.
static bool format_labels(const Detections *found, Bytes *text, Error *err)
{
    FILE *stream = open_memstream(&text->data, &text->size);
    for (int i = 0; stream && i < found->count; i++) {
        const float *scores = found->scores + (size_t)i * found->classes;
        const float *best = std::max_element(scores, scores + found->classes);
        Box box = found->boxes[i];
        if (*best > 0) fprintf(stream, "%d %.4f %.4f %.4f %.4f\n", (int)(best - scores), box.x, box.y, box.w, box.h);
    }
    return (stream && fclose(stream) == 0) || fail(err, "out of host memory: cannot hold %d labels", found->count);
}

static bool write_bytes(const char *path, Bytes bytes, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    fwrite(bytes.data, 1, bytes.size, file.stream);
    return atomic_commit(&file, err);
}

static bool keep_old(const char *path, Bytes fresh, Arena *arena, Error *err)
{
    if (!file_exists(path)) return true;
    Bytes old;
    if (!file_read(path, LARGEST_OLD_FILE, arena, &old.data, &old.size, err)) return false;
    if (old.size == fresh.size && memcmp(old.data, fresh.data, old.size) == 0) return true;
    const char *backup = arena_printf(arena, err, "%s.bak", path);
    for (int n = 2; backup && file_exists(backup); n++) backup = arena_printf(arena, err, "%s.bak%d", path, n);
    return backup && write_bytes(backup, old, err);
}

bool labels_replace(const char *path, const Detections *found, Error *err)
{
    Arena arena = {};
    Bytes text = {};
    bool ok = format_labels(found, &text, err) && keep_old(path, text, &arena, err) && write_bytes(path, text, err);
    free(text.data);
    arena_free(&arena);
    return ok;
}
