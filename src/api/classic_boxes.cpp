// Darknet's detections and class names. As there, each array is an allocation of its own, since programs free and
// replace them.
#include <stdlib.h>
#include <string.h>

#include <algorithm>

#include "api/classic.h"
#include "image/input_transform.h"
#include "infer/nms.h"

static_assert(sizeof(void *) != 8 || (sizeof(detection) == 88 && offsetof(detection, uc) == 48 &&
                                      offsetof(detection, track_id) == 80 && sizeof(image) == 24),
              "the layouts that darknet.py declares");

void *classic_allocate(size_t count, size_t item_bytes, Error *err)
{
    void *memory = calloc(std::max<size_t>(count, 1), item_bytes);
    if (!memory)
        fail_as(err, ERROR_MEMORY, "out of host memory: cannot hold %zu items of %zu bytes", count, item_bytes);
    return memory;
}

static int best_class(const float *scores, int classes)
{
    const float *best = std::max_element(scores, scores + classes);
    return classes > 0 && *best > 0 ? (int)(best - scores) : -1;
}

static box box_in(Box b, const Settings *settings, const BoxUnits *units)
{
    if (units->letter_box)
        b = letterbox_undo(b, units->w, units->h, settings->width, settings->height,
                           settings->augmentation.interpolation);
    float w = units->relative ? 1 : (float)units->w, h = units->relative ? 1 : (float)units->h;
    return {b.x * w, b.y * h, b.w * w, b.h * h};
}

det_num_pair detections_export(const ImageCandidates *found, const Settings *settings, const BoxUnits *units,
                               Error *err)
{
    if (units && (units->letter_box || !units->relative) && (units->w < 1 || units->h < 1)) {
        fail(err, "an image cannot have %d x %d pixels", units->w, units->h);
        return {};
    }
    detection *dets = CLASSIC_NEW(detection, found->count, err);
    if (!dets) return {};
    for (int i = 0; i < found->count; i++) {
        detection *d = &dets[i];
        d->classes = found->classes;
        d->prob = CLASSIC_NEW(float, found->classes, err);
        if (!d->prob) {
            free_detections(dets, i);
            return {};
        }
        if (!units) continue;
        d->bbox = box_in(found->items[i]->box, settings, units);
        d->objectness = found->items[i]->objectness;
        std::copy_n(candidate_scores(found->items[i]), found->classes, d->prob);
        d->best_class_idx = best_class(d->prob, d->classes);
    }
    return {found->count, dets};
}

void free_detections(detection *dets, int count)
{
    for (int i = 0; dets && i < count; i++) {
        free(dets[i].prob);
        free(dets[i].uc);
    }
    free(dets);
}

void free_batch_detections(det_num_pair *pairs, int count)
{
    for (int i = 0; pairs && i < count; i++) free_detections(pairs[i].dets, pairs[i].num);
    free(pairs);
}

// ---------------------------------------------------------------- non-maximum suppression

// Programs take `classes` from their .data file, which may have more than the cfg. A detection that a program has made
// itself may not know its own.
static int classes_of(const detection &d, int classes)
{
    return !d.prob ? 0 : d.classes > 0 ? min_int(d.classes, classes) : classes;
}

static float strength(const detection &d, bool by_objectness)
{
    return by_objectness ? d.objectness : d.best_class_idx < 0 ? 0 : d.prob[d.best_class_idx];
}

static void suppress(detection *dets, int count, int classes, float limit, bool by_objectness, Arena *arena, Error *err)
{
    if (!dets || count < 1) return;
    if (classes < 0 || !(limit >= 0)) {
        fail(err, "%d classes and a limit of %g; use 0 or more for both", classes, limit);
        return;
    }
    auto scores = [=](int i) { return by_objectness ? &dets[i].objectness : dets[i].prob; };
    auto for_each_score = [=](auto visit) {
        for (int i = 0; i < count; i++)
            for (int c = 0; c < (by_objectness ? 1 : classes_of(dets[i], classes)); c++)
                if (scores(i)[c] > 0) visit(i, c);
    };
    Detections all = {};
    for_each_score([&](int i, int c) {
        if (failed(err) || !(all.items = ARENA_GROW(arena, Detection, all.items, all.count, err))) return;
        all.items[all.count++] = {{dets[i].bbox.x, dets[i].bbox.y, dets[i].bbox.w, dets[i].bbox.h}, c, scores(i)[c], i};
    });
    if (failed(err) || !nms_apply(&all, {}, limit, arena, err)) return;
    for_each_score([=](int i, int c) { scores(i)[c] = 0; });
    for (const Detection &d : all) scores(d.pred)[d.class_id] = d.score;
    for (detection *d = dets; d < dets + count; d++) {
        if (by_objectness && d->objectness == 0) std::fill_n(d->prob, classes_of(*d, classes), 0);
        d->best_class_idx = best_class(d->prob, classes_of(*d, classes));
    }
    std::stable_sort(dets, dets + count, [=](const detection &a, const detection &b) {
        return strength(a, by_objectness) > strength(b, by_objectness);
    });
}

static void suppress_for(const char *function, detection *dets, int count, int classes, float limit, bool by_objectness)
{
    Error err = {};
    Arena arena = {};
    suppress(dets, count, classes, limit, by_objectness, &arena, &err);
    arena_free(&arena);
    error_tell(function, &err);
}

void do_nms_sort(detection *dets, int count, int classes, float limit)
{
    suppress_for(__func__, dets, count, classes, limit, false);
}

void do_nms_obj(detection *dets, int count, int classes, float limit)
{
    suppress_for(__func__, dets, count, classes, limit, true);
}

// ---------------------------------------------------------------- class names

static metadata read_metadata(const char *path, Arena *arena, Error *err)
{
    DataFile data;
    ClassCount classes;
    const char **names;
    if (!path) fail(err, "the .data file's path is null");
    if (!path || !datafile_read(path, arena, &data, err)) return {};
    if (!data.names.value) data.names = data.labels;
    if (!names_read_alone(&data, arena, &classes, &names, err)) return {};
    char **copies = CLASSIC_NEW(char *, classes.count, err);
    for (int i = 0; i < classes.count && !failed(err); i++)
        if ((copies[i] = CLASSIC_NEW(char, strlen(names[i]) + 1, err))) strcpy(copies[i], names[i]);
    if (!failed(err)) return {classes.count, copies};
    free_ptrs((void **)copies, classes.count);
    return {};
}

metadata get_metadata(const char *data_file)
{
    Error err = {};
    Arena arena = {};
    metadata read = read_metadata(data_file, &arena, &err);
    arena_free(&arena);
    error_tell(__func__, &err);
    return read;
}

void free_ptrs(void **pointers, int count)
{
    for (int i = 0; pointers && i < count; i++) free(pointers[i]);
    free(pointers);
}
