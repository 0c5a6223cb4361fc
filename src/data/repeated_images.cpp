#include "data/repeated_images.h"

#include <string.h>

#include <string_view>

#include "base/argsort.h"
#include "base/path.h"
#include "base/text.h"
#include "data/error_summary.h"

// All that an image's label file depends on.
static std::string_view without_extension(const char *path)
{
    return {path, (size_t)(path_extension(path) - path)};
}

// `order` has the images of one label file side by side, and `paths` are the absolute ones. Here and below, a sample
// that is to leave the list loses its path.
static void find_repeats(Dataset *dataset, const char **paths, const int *order, bool scored, Arena *arena, Error *err)
{
    ShownText list = text_show(dataset->list);
    ErrorSummary repeated = {};
    for (int i = 1; i < dataset->count; i++) {
        Sample *before = &dataset->samples[order[i - 1]], *sample = &dataset->samples[order[i]];
        if (strcmp(paths[order[i - 1]], paths[order[i]]) != 0) continue;
        summary_addf(&repeated, arena, err, "%s:%d: %s, as on line %d", list.text, sample->line,
                     text_show(sample->path).text, before->line);
        if (scored) sample->path = nullptr;
    }
    summary_report(&repeated, list.text, "images that are listed again",
                   scored ? "each counts once" : "they count once for each line", nullptr);
}

// Nothing tells whether a.png is a.jpg once more, its mask, or another photo.
static bool check_sharing(Dataset *dataset, const char **paths, const int *order, bool skip_bad, Arena *arena,
                          Error *err)
{
    Sample *samples = dataset->samples;
    ErrorSummary sharing = {};
    for (const int *first = order, *end; first != order + dataset->count; first = end) {
        end = std::find_if(first, order + dataset->count,
                           [=](int i) { return without_extension(paths[i]) != without_extension(paths[*first]); });
        if (strcmp(paths[*first], paths[end[-1]]) == 0 || samples[*first].gt_count == 0) continue;
        const int *other = std::find_if(first, end, [=](int i) { return strcmp(paths[i], paths[*first]) != 0; });
        summary_addf(&sharing, arena, err, "%s and %s", text_show(samples[*first].path).text,
                     text_show(samples[*other].path).text);
        std::for_each(first, end, [=](int i) { samples[i].path = nullptr; });
    }
    dataset_drop_pathless(dataset);
    bool goes_on = skip_bad && dataset->count > 0;
    summary_report(&sharing, text_show(dataset->list).text, "images that differ only in their extension",
                   goes_on ? "they share one label file, and -skip_bad leaves them out"
                           : "they share one label file, so rename or remove the one that it does not describe",
                   goes_on ? nullptr : err);
    return goes_on || sharing.count == 0;
}

static bool check_repeats(Dataset *dataset, const DatasetRules *rules, bool scored, Arena *arena, Error *err)
{
    const char **paths = ARENA_NEW(arena, const char *, dataset->count, err);
    if (!paths) return false;
    for (int i = 0; i < dataset->count; i++)
        if (!(paths[i] = path_absolute(dataset->samples[i].path, arena, err))) return false;
    auto less = [=](int a, int b) {
        int order = without_extension(paths[a]).compare(without_extension(paths[b]));
        return (order ? order : strcmp(paths[a], paths[b])) < 0;
    };
    const int *order = argsort(dataset->count, less, arena, err);
    if (!order) return false;
    find_repeats(dataset, paths, order, scored, arena, err);
    if (rules->labelled && !rules->labels) return check_sharing(dataset, paths, order, rules->skip_bad, arena, err);
    dataset_drop_pathless(dataset);
    return true;
}

bool repeats_check(Dataset *dataset, const DatasetRules *rules, bool scored, Error *err)
{
    Arena scratch = {};
    bool ok = check_repeats(dataset, rules, scored, &scratch, err);
    arena_free(&scratch);
    return ok;
}
