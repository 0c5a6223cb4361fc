#include "detect/relabel.h"

#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "data/labels.h"

constexpr size_t LARGEST_OLD_FILE = 256 * MIB;

struct Bytes {
    char *data;
    size_t size;
};

// A box may overhang its image, but a label's centre lies within it. So only a box that needs it is cut to the image.
static void clip_if_outside(float *centre, float *size)
{
    if (*centre >= 0 && *centre <= 1 && *size <= LABELS_LARGEST_FRACTION) return;
    float low = max_float(*centre - *size / 2, 0), high = min_float(*centre + *size / 2, 1);
    *centre = (low + high) / 2;
    *size = high - low;
}

// The caller frees `text->data`.
static bool format_labels(const Detections *found, Bytes *text, Error *err)
{
    FILE *stream = open_memstream(&text->data, &text->size);
    for (int i = 0; stream && i < found->count; i++) {
        const float *scores = found->scores + (size_t)i * found->classes;
        const float *best = std::max_element(scores, scores + found->classes);
        Box box = found->boxes[i];
        clip_if_outside(&box.x, &box.w);
        clip_if_outside(&box.y, &box.h);
        if (*best > 0 && box.w > 0 && box.h > 0)
            fprintf(stream, "%d %.4f %.4f %.4f %.4f\n", (int)(best - scores), box.x, box.y, box.w, box.h);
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
    const char *backup = file_backup_path(path, arena, err);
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
