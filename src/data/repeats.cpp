#include "data/repeats.h"

#include <string.h>

#include <string_view>

#include "base/order.h"
#include "base/path.h"
#include "base/text.h"
#include "data/tally.h"

// All that an image's label file depends on.
static std::string_view without_extension(const char *path)
{
    return {path, (size_t)(path_extension(path) - path)};
}

static bool warn_of_repeats(const Dataset *dataset, bool has_label_files, Arena *arena, Error *err)
{
    const Sample *samples = dataset->samples;
    const char **paths = ARENA_NEW(arena, const char *, dataset->count, err);
    if (!paths) return false;
    for (int i = 0; i < dataset->count; i++)
        if (!(paths[i] = path_absolute(samples[i].path, arena, err))) return false;
    auto less = [=](int a, int b) {
        int order = without_extension(paths[a]).compare(without_extension(paths[b]));
        return (order ? order : strcmp(paths[a], paths[b])) < 0;
    };
    const int *order = order_by(dataset->count, less, arena, err);
    if (!order) return false;
    ShownText list = text_show(dataset->list);
    FaultTally repeated = {}, sharing = {};
    for (int i = 1; i < dataset->count; i++) {
        const Sample *before = &samples[order[i - 1]], *sample = &samples[order[i]];
        if (without_extension(paths[order[i - 1]]) != without_extension(paths[order[i]])) continue;
        if (strcmp(paths[order[i - 1]], paths[order[i]]) == 0)
            tally_addf(&repeated, arena, err, "%s:%d: %s, as on line %d", list.text, sample->line,
                       text_show(sample->path).text, before->line);
        else if (has_label_files && sample->truth_count > 0)
            tally_addf(&sharing, arena, err, "%s and %s", text_show(before->path).text, text_show(sample->path).text);
    }
    tally_report(&repeated, list.text, "images that are listed again", "they count once for each line", nullptr);
    tally_report(&sharing, list.text, "images that differ only in their extension", "they share one label file",
                 nullptr);
    return true;
}

bool repeats_warn(const Dataset *dataset, bool has_label_files, Error *err)
{
    Arena scratch = {};
    bool ok = warn_of_repeats(dataset, has_label_files, &scratch, err);
    arena_free(&scratch);
    return ok;
}
