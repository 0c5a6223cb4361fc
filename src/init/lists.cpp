#include "init/lists.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/order.h"
#include "base/text.h"
#include "data/labels.h"
#include "data/names_file.h"
#include "image/image.h"
#include "layers/layer.h"

template <typename Write>
static bool write_file(Collection *c, const char *out, const char *name, Write write)
{
    AtomicFile file;
    const char *path = arena_printf(&c->arena, c->err, "%s/%s", out, name);
    if (!path || !atomic_open(&file, path, c->err)) return false;
    write(file.stream);
    return atomic_commit(&file, c->err);
}

// Syncing each of so many files would take minutes, and nothing names them until the .data file is there.
static bool write_labels(Collection *c, const Item *item, const char *image, bool difficult)
{
    const char *path = arena_printf(&c->arena, c->err, "%.*s.txt", (int)(path_extension(image) - image), image);
    if (!path) return false;
    FILE *file = fopen(path, "w");
    for (const Annotation *a = item->boxes; file && a != item->boxes + item->box_count; a++)
        if (a->difficult == difficult)
            fprintf(file, "%d %.7f %.7f %.7f %.7f\n", a->class_id, (a->left + a->right) / 2 / item->w,
                    (a->top + a->bottom) / 2 / item->h, (a->right - a->left) / item->w, (a->bottom - a->top) / item->h);
    bool written = file && !ferror(file);
    return (file && fclose(file) == 0 && written) ||
           fail(c->err, "%s: cannot write: %s", text_show(path).text, strerror(errno));
}

// Images of one stem would share a label file, so the second goes into the folder 2, and so on.
static const char *place_in(Collection *c, const char *out, const char *folder, int namesakes, const char *image)
{
    const char *parent = namesakes ? arena_printf(&c->arena, c->err, "%s/%s/%d", out, folder, namesakes + 1)
                                   : arena_printf(&c->arena, c->err, "%s/%s", out, folder);
    if (!parent || (!folder_exists(parent) && !folder_prepare(parent, c->err))) return nullptr;
    return arena_printf(&c->arena, c->err, "%s/%s", parent, path_name(image));
}

static bool convert(Collection *c, const char *out, Item *item, int namesakes, const char **difficult)
{
    const char *link = place_in(c, out, "data", namesakes, item->image);
    if (!link) return false;
    if (symlink(item->image, link) != 0)
        return fail(c->err, "%s: cannot make a link: %s; put the output on a file system that has links",
                    text_show(link).text, strerror(errno));
    item->image = link;
    if (!write_labels(c, item, link, false)) return false;
    if (!difficult || item->split != SPLIT_VALID) return true;
    return (*difficult = place_in(c, out, "difficult", namesakes, link)) && write_labels(c, item, *difficult, true);
}

// `difficult` is null, or gets a path for each image of the `valid` list.
static bool convert_all(Collection *c, const char *out, const char **difficult)
{
    auto less = [&](int a, int b) { return compare_stems(c->items[a].image, c->items[b].image) < 0; };
    const int *order = order_by(c->count, less, &c->arena, c->err);
    if (!order) return false;
    for (int i = 0, namesakes = 0; i < c->count; i++) {
        namesakes = i > 0 && !less(order[i - 1], order[i]) ? namesakes + 1 : 0;
        Item *item = &c->items[order[i]];
        if (item->source && !convert(c, out, item, namesakes, difficult ? &difficult[order[i]] : nullptr)) return false;
    }
    return true;
}

static bool has_difficult(const Item &item)
{
    return item.split == SPLIT_VALID &&
           std::any_of(item.boxes, item.boxes + item.box_count, [](const Annotation &a) { return a.difficult; });
}

bool lists_write(Collection *c, const char *out)
{
    bool any_difficult = std::any_of(c->items, c->items + c->count, has_difficult);
    const char **difficult = any_difficult ? ARENA_NEW(&c->arena, const char *, c->count, c->err) : nullptr;
    auto write_list = [&](const char *name, Split split, const char **paths) {
        return write_file(c, out, name, [&](FILE *file) {
            for (int i = 0; i < c->count; i++)
                if (c->items[i].split == split) fprintf(file, "%s\n", paths ? paths[i] : c->items[i].image);
        });
    };
    if (any_difficult) c->difficult_list = arena_printf(&c->arena, c->err, "%s/difficult.txt", out);
    return !failed(c->err) && convert_all(c, out, difficult) && write_list("train.txt", SPLIT_TRAIN, nullptr) &&
           write_list("valid.txt", SPLIT_VALID, nullptr) &&
           (!any_difficult || write_list("difficult.txt", SPLIT_VALID, difficult));
}

static void survey_sample(Sample *sample, int classes, Findings *findings)
{
    Arena scratch = {};
    Error ignored = {};
    ImageInfo info;
    if (image_probe(sample->path, &info, &ignored)) {
        sample->w = info.w;
        sample->h = info.h;
        labels_read(sample, classes, &scratch, findings);
    }
    arena_free(&scratch);
}

static bool number_classes(Collection *c, const Sample *samples)
{
    int classes = 1;
    for (const Sample *s = samples; s != samples + c->count; s++)
        for (int t = 0; t < s->truth_count; t++) classes = max_int(classes, s->truths[t].class_id + 1);
    warn("the data set names no classes, so they are called by their numbers; write the names into model.names");
    for (int i = 0; i < classes; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        if (!collection_add_class(c, name)) return false;
    }
    return true;
}

bool lists_survey(Collection *c, Pool *pool, Dataset *train)
{
    Sample *samples = ARENA_NEW(&c->arena, Sample, c->count, c->err);
    Findings *findings = ARENA_NEW(&c->arena, Findings, pool_size(pool), c->err);
    if (!samples || !findings) return false;
    pool_for(pool, c->count, [&](int i, int worker) {
        samples[i].path = c->items[i].image;
        survey_sample(&samples[i], c->classes ? c->classes : MAX_CLASSES, &findings[worker]);
    });
    for (Findings *f = findings; f < findings + pool_size(pool); f++) {
        arena_adopt(&c->arena, &f->arena);
        if (failed(&f->err)) fail_with(c->err, &f->err);
    }
    if (failed(c->err) || (c->classes == 0 && !number_classes(c, samples))) return false;
    *train = {c->tree.root, samples, 0, 0};
    for (int i = 0; i < c->count; i++)
        if (c->items[i].split == SPLIT_TRAIN && samples[i].w > 0) samples[train->count++] = samples[i];
    train->listed = train->count;
    return true;
}

bool lists_describe(Collection *c, const char *out, const char *weights)
{
    auto data = [&](FILE *file) {
        fprintf(file, "classes = %d\nnames = %s/model.names\n", c->classes, out);
        fprintf(file, "train = %s/train.txt\nvalid = %s/valid.txt\n", out, out);
        if (c->difficult_list) fprintf(file, "difficult = %s\n", c->difficult_list);
        if (weights) fprintf(file, "weights = %s\n", weights);
        fprintf(file, "backup = %s/backup\n", out);
    };
    // A folder that exists is taken by its whole name, even if part of that looks like a comment.
    const char *backup = arena_printf(&c->arena, c->err, "%s/backup", out);
    const char *names = arena_printf(&c->arena, c->err, "%s/model.names", out);
    return backup && names && folder_prepare(backup, c->err) && names_file_write(names, c->names, c->classes, c->err) &&
           write_file(c, out, "model.data", data);
}
