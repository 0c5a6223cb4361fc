#include "train/data_leaks.h"

#include <string.h>

#include <algorithm>

#include "base/path.h"
#include "base/text.h"
#include "data/duplicates.h"
#include "data/error_summary.h"

// Reorders the first `train` of the paths.
static bool all_listed_for_training(const char **paths, int train, int count)
{
    auto less = [](const char *a, const char *b) { return strcmp(a, b) < 0; };
    std::sort(paths, paths + train, less);
    return std::all_of(paths + train, paths + count,
                       [=](const char *path) { return std::binary_search(paths, paths + train, path, less); });
}

static bool find_leaks(Inputs *in, bool skip_bad, Pool *pool, Leaks *leaks, Arena *scratch, Error *err)
{
    int train = in->train.count, count = train + in->valid.count;
    auto listed = [=](int i) { return (i < train ? in->train.samples[i] : in->valid.samples[i - train]).path; };
    const char **paths = ARENA_NEW(scratch, const char *, count, err);
    if (!paths) return false;
    for (int i = 0; i < count; i++)
        if (!(paths[i] = path_absolute(listed(i), scratch, err))) return false;
    const int *originals = copies_find(paths, count, pool, scratch, err);
    if (!originals) return false;

    ErrorSummary leaked = {};
    for (int i = train; i < count; i++)
        if (originals[i] < train)
            summary_addf(&leaked, scratch, err, "%s is a copy of %s", text_show(listed(i)).text,
                         text_show(listed(originals[i])).text);
    leaks->count = (int)leaked.count;
    leaks->intended =
        std::count(originals, originals + count, 0) == count || all_listed_for_training(paths, train, count);
    if (leaks->intended || leaks->count == 0) return true;

    bool drops = skip_bad && leaks->count < in->valid.count;
    summary_report(&leaked, text_show(in->valid.list).text, "validation images that are trained on too",
                   drops ? "-skip_bad leaves them out of the validation"
                         : "their score would be too high, so keep all copies of a photo in one list, as `detector "
                           "init` does, or add -skip_bad to validate on the other images",
                   drops ? nullptr : err);
    if (!drops) return false;
    for (Dataset *list : {&in->valid, &in->difficult})
        dataset_filter(list, [=](int i) { return originals[train + i] >= train; });
    return true;
}

bool leaks_check(Inputs *in, bool skip_bad, Pool *pool, Leaks *leaks, Error *err)
{
    *leaks = {};
    if (in->train.count == 0 || in->valid.count == 0) return true;
    Arena scratch = {};
    bool ok = find_leaks(in, skip_bad, pool, leaks, &scratch, err);
    arena_free(&scratch);
    return ok;
}
