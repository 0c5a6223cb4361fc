#include "writers/coco_ids.h"

#include <limits.h>
#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>
#include <stdlib.h>

#include "base/argsort.h"
#include "base/path.h"
#include "base/text.h"

constexpr char COCO_IDS_NAME[] = "darknet-coco-ids";
constexpr int COCO_IDS_VERSION = 1;

const char *json_string(const char *text, Arena *arena, Error *err)
{
    rapidjson::StringBuffer buffer;
    rapidjson::Writer<rapidjson::StringBuffer>(buffer).String(text);
    return arena_printf(arena, err, "%s", buffer.GetString());
}

void coco_ids_write_header(FILE *file)
{
    fprintf(file, "%s\t%d\n", COCO_IDS_NAME, COCO_IDS_VERSION);
}

void coco_ids_write_source(FILE *file, const char *json)
{
    fprintf(file, "source\t%s\n", text_show(json).text);
}

void coco_ids_write_category(FILE *file, const char *id, int class_id)
{
    fprintf(file, "category\t%s\t%d\n", id, class_id);
}

void coco_ids_write_image(FILE *file, const char *id, const char *path)
{
    fprintf(file, "image\t%s\t%s\n", id, path);
}

struct IdsReader {
    const char *path;
    int classes;
    Arena *arena;
    Error *err;
    ImageId *ids;
    int count;
    const char *folder;   // of the file
    const char **places;  // of the samples
    const int *order;     // of those
    CocoSource *source;   // the current one
};

// Links are followed as far as the folder only: several images may be links to one file.
static const char *place_of(const char *path, bool keep_name, Arena *arena, Error *err)
{
    char folder[PATH_MAX], real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(path_name(path) - path), path);
    return arena_printf(arena, err, "%s/%s", realpath(folder, real) ? real : folder, keep_name ? path_name(path) : "");
}

static bool take_image(IdsReader *r, const char *id, const char *path)
{
    char place[2 * PATH_MAX];
    snprintf(place, sizeof place, "%s%s", r->folder, path);
    const int *end = r->order + r->count;
    const int *i = std::partition_point(r->order, end, [&](int k) { return strcmp(r->places[k], place) < 0; });
    for (; i < end && strcmp(r->places[*i], place) == 0; i++)
        r->ids[*i] = {arena_printf(r->arena, r->err, "%s", id), r->source};
    return !failed(r->err);
}

static bool take_category(IdsReader *r, const char *id, int class_id, int line)
{
    if (class_id >= r->classes)
        return fail_at(r->err, r->path, line,
                       "it has a class %d, but the cfg has %d classes; use the model that init made with it", class_id,
                       r->classes);
    CocoSource *s = r->source;
    CategoryId category = {class_id, arena_strdup(r->arena, id, r->err)};
    return category.id && arena_append(r->arena, &s->categories, &s->category_count, category, r->err);
}

static void sort_categories(CocoSource *s)
{
    auto less = [](const CategoryId &a, const CategoryId &b) { return a.class_id < b.class_id; };
    if (s) std::sort(s->categories, s->categories + s->category_count, less);
}

static bool take_source(IdsReader *r, const char *json)
{
    sort_categories(r->source);
    return (r->source = ARENA_NEW(r->arena, CocoSource, 1, r->err)) &&
           (r->source->json = arena_printf(r->arena, r->err, "%s", json));
}

static bool is_id(const char *text)
{
    double number;
    size_t length = strlen(text);
    return text_double(text, &number) || (length > 1 && text[0] == '"' && text[length - 1] == '"');
}

static bool take_line(IdsReader *r, char *text, int line)
{
    const char *kind = strsep(&text, "\t"), *second = strsep(&text, "\t");
    int number = -1;
    if (line == 1 && strcmp(kind, COCO_IDS_NAME) == 0 && second && text_int(second, &number))
        return number == COCO_IDS_VERSION ||
               fail(r->err, "%s: it has version %d, and this darknet reads version %d; upgrade, or run init again",
                    text_show(r->path).text, number, COCO_IDS_VERSION);
    if (line > 1 && strcmp(kind, "source") == 0 && second) return take_source(r, second);
    if (r->source && text && is_id(second)) {
        if (strcmp(kind, "image") == 0) return take_image(r, second, text);
        if (strcmp(kind, "category") == 0 && text_int(text, &number) && number >= 0)
            return take_category(r, second, number, line);
    }
    return fail_at(r->err, r->path, line, "this is not a line of the file of ids that init writes; run init again");
}

bool coco_ids_read(const char *path, const Dataset *dataset, int classes, Arena *arena, ImageId *ids, Error *err)
{
    IdsReader r = {path, classes, arena, err, ids, dataset->count, place_of(path, false, arena, err), {}, {}, {}};
    if (!r.folder || !(r.places = ARENA_NEW(arena, const char *, r.count, err))) return false;
    for (int i = 0; i < r.count; i++)
        if (!(r.places[i] = place_of(dataset->samples[i].path, true, arena, err))) return false;
    auto less = [&](int a, int b) { return strcmp(r.places[a], r.places[b]) < 0; };
    if (!(r.order = argsort(r.count, less, arena, err))) return false;
    text_for_each_line(path, err, [&](char *text, int line) { return take_line(&r, text, line); });
    sort_categories(r.source);
    if (failed(err)) return false;
    const ImageId *missing = std::find_if(ids, ids + r.count, [](const ImageId &image) { return !image.id; });
    return missing == ids + r.count ||
           fail(err,
                "%s has no id for %s; list only images that init has read, or delete coco_ids from the .data file to "
                "take the ids from the files' names",
                text_show(path).text, text_show(dataset->samples[missing - ids].path).text);
}

const char *coco_category_id(const CocoSource *source, int class_id)
{
    const CategoryId *begin = source->categories, *end = begin + source->category_count;
    const CategoryId *found = std::partition_point(begin, end, [=](auto &c) { return c.class_id < class_id; });
    return found < end && found->class_id == class_id ? found->id : nullptr;
}
