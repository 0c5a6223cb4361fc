#include "detect/results.h"

#include <string.h>

#include <algorithm>

#include "base/order.h"
#include "base/system.h"
#include "base/text.h"

struct Edges {
    float left, top, right, bottom;
};

bool results_format(const DataFile *data, ResultFormat *format, Error *err)
{
    bool coco = strcmp(data->eval.value, "coco") == 0;
    *format = coco ? RESULTS_COCO : RESULTS_VOC;
    return coco || strcmp(data->eval.value, "voc") == 0 ||
           fail(err, "%s:%d: eval=%s is not supported; use voc or coco", data->path, data->eval.line,
                text_show(data->eval.value).text);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

// VOC's id is the file's name up to its first dot. COCO's is the last number in that, or 0, and stays text so that it
// cannot overflow.
static const char *image_id(ResultFormat format, const char *path, Arena *arena, Error *err)
{
    const char *stem = path_name(path);
    int end = (int)strcspn(stem, ".");
    if (format == RESULTS_VOC) return arena_printf(arena, err, "%.*s", end, stem);
    while (end > 0 && !is_digit(stem[end - 1])) end--;
    int start = end;
    while (start > 0 && is_digit(stem[start - 1])) start--;
    while (start < end && stem[start] == '0') start++;
    return start < end ? arena_printf(arena, err, "%.*s", end - start, stem + start) : "0";
}

// Finds two equal texts; `pair` is -1, -1 if there are none.
static bool find_twins(const char *const *texts, int count, Arena *arena, int pair[2], Error *err)
{
    auto less = [=](int a, int b) { return strcmp(texts[a], texts[b]) < 0; };
    int *order = order_by(count, less, arena, err);
    if (!order) return false;
    int *twin = std::adjacent_find(order, order + count, [=](int a, int b) { return strcmp(texts[a], texts[b]) == 0; });
    for (int i = 0; i < 2; i++) pair[i] = twin == order + count ? -1 : twin[i];
    return true;
}

static bool name_images(Results *results, Arena *arena, Error *err)
{
    const Dataset *dataset = results->dataset;
    results->ids = ARENA_NEW(arena, const char *, dataset->count, err);
    if (!results->ids) return false;
    for (int i = 0; i < dataset->count; i++) {
        results->ids[i] = image_id(results->format, dataset->samples[i].path, arena, err);
        if (!results->ids[i]) return false;
    }
    int pair[2];
    if (!find_twins(results->ids, dataset->count, arena, pair, err)) return false;
    if (pair[0] >= 0)
        warn("%s: some images share an id in the results: %s and %s are both %s; give each a %s of its own",
             dataset->list, dataset->samples[pair[0]].path, dataset->samples[pair[1]].path, results->ids[pair[0]],
             results->format == RESULTS_COCO ? "number" : "name before the first dot");
    return true;
}

static const char *file_path(const ResultOptions *options, int class_id, Arena *arena, Error *err)
{
    if (options->format == RESULTS_COCO)
        return arena_printf(arena, err, "%s/%s.json", options->folder, options->name ? options->name : "coco_results");
    const char *name = options->names[class_id];
    char *path = arena_printf(arena, err, "%s/%s%s.txt", options->folder,
                              options->name ? options->name : "comp4_det_test_", name);
    if (!path) return nullptr;
    char *end = path + strlen(path) - strlen(".txt");
    std::replace(end - strlen(name), end, '/', '_');
    return path;
}

static bool open_files(Results *results, const ResultOptions *options, Arena *arena, Error *err)
{
    int count = options->format == RESULTS_COCO ? 1 : options->classes;
    const char **paths = ARENA_NEW(arena, const char *, count, err);
    results->files = ARENA_NEW(arena, AtomicFile, count, err);
    if (!paths || !results->files) return false;
    for (int i = 0; i < count; i++) {
        paths[i] = file_path(options, i, arena, err);
        if (!paths[i]) return false;
    }
    int pair[2];
    if (!find_twins(paths, count, arena, pair, err)) return false;
    if (pair[0] >= 0)
        return fail(err, "%s would hold both class %d and class %d; give them different names", paths[pair[0]], pair[0],
                    pair[1]);
    if (!folder_prepare(options->folder, err)) return false;
    allow_many_open_files();
    for (; results->file_count < count; results->file_count++)
        if (!atomic_open(&results->files[results->file_count], paths[results->file_count], err)) return false;
    return true;
}

// COCO numbers its classes from 1 to 90, with gaps.
constexpr int COCO_CLASSES = 80, COCO_GAPS[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};

static int coco_category(int class_id)
{
    int category = class_id + 1;
    for (int gap : COCO_GAPS) category += category >= gap;
    return category;
}

bool results_open(Results *results, const Dataset *dataset, const ResultOptions *options, Arena *arena, Error *err)
{
    *results = {};
    results->format = options->format;
    results->dataset = dataset;
    if (!name_images(results, arena, err) || !open_files(results, options, arena, err)) {
        results_abandon(results);
        return false;
    }
    if (results->format != RESULTS_COCO) return true;
    if (int last = options->classes - 1; options->classes != COCO_CLASSES && coco_category(last) != last + 1)
        warn("eval=coco numbers the classes as COCO does its own, with gaps, so class %d gets the category_id %d", last,
             coco_category(last));
    fputc('[', results->files[0].stream);
    return true;
}

// In pixels counted from `origin`, cut to the image.
static Edges pixel_edges(Box box, const Sample *sample, float origin)
{
    float w = (float)sample->w, h = (float)sample->h;
    return {max_float((box.x - box.w / 2) * w + origin, origin), max_float((box.y - box.h / 2) * h + origin, origin),
            min_float((box.x + box.w / 2) * w + origin, w), min_float((box.y + box.h / 2) * h + origin, h)};
}

static void write_row(Results *results, int sample, Box box, int class_id, float score)
{
    const char *id = results->ids[sample];
    Edges e = pixel_edges(box, &results->dataset->samples[sample], results->format == RESULTS_VOC ? 1 : 0);
    if (results->format == RESULTS_VOC)
        fprintf(results->files[class_id].stream, "%s %f %f %f %f %f\n", id, score, e.left, e.top, e.right, e.bottom);
    else
        fprintf(results->files[0].stream,
                "%s\n{\"image_id\":%s, \"category_id\":%d, \"bbox\":[%f, %f, %f, %f], \"score\":%f}",
                results->rows ? "," : "", id, coco_category(class_id), e.left, e.top, e.right - e.left,
                e.bottom - e.top, score);
    results->rows++;
}

void results_add(Results *results, int sample, const Detections *found)
{
    for (int i = 0; i < found->count; i++) {
        const float *scores = found->scores + (size_t)i * found->classes;
        for (int c = 0; c < found->classes; c++)
            if (scores[c] > 0) write_row(results, sample, found->boxes[i], c, scores[c]);
    }
}

bool results_commit(Results *results, Error *err)
{
    if (results->format == RESULTS_COCO) fputs("\n]\n", results->files[0].stream);
    bool ok = true;
    for (int i = 0; i < results->file_count; i++) ok = atomic_commit(&results->files[i], err) && ok;
    return ok;
}

void results_abandon(Results *results)
{
    for (int i = 0; i < results->file_count; i++) atomic_abandon(&results->files[i]);
}
