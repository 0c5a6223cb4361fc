// A name for each of a cfg's classes.
#include <algorithm>

#include "base/text.h"
#include "data/datafile.h"
#include "data/names_file.h"
#include "layers/layer.h"

// Spare names are refused too: nothing says that the last ones are the spare ones. Only Darknet's lists for
// ImageNet are known to go on after the classes that its classifiers have.
static bool check_count(const char *path, const NameList &found, ClassCount classes, Error *err)
{
    bool imagenet = found.count == 21842 && classes.count == 1000;
    return found.count == classes.count || imagenet ||
           fail(err, "%s: %d name%s, but %s:%d says classes=%d; give each class one line, or correct that", path,
                found.count, found.count == 1 ? "" : "s", classes.cfg, classes.line, classes.count);
}

static bool name_by_numbers(int count, Arena *arena, const char ***names, Error *err)
{
    *names = ARENA_NEW(arena, const char *, count, err);
    for (int i = 0; *names && i < count; i++)
        if (!((*names)[i] = arena_printf(arena, err, "%d", i))) return false;
    return *names != nullptr;
}

static bool read_entry(const DataFile *data, int classes, Arena *arena, NameList *found, Error *err)
{
    return datafile_require(data, "names", data->names, err) &&
           names_file_read(data->names.value, arena, found, err, classes);
}

bool names_read(const DataFile *data, ClassCount classes, Arena *arena, const char ***names, Error *err)
{
    if (data->classes && data->classes != classes.count)
        warn("%s:%d: classes = %d, but %s:%d says classes=%d; the cfg counts", data->path, data->classes_line,
             data->classes, classes.cfg, classes.line, classes.count);
    // Numbers come first, so that a caller who goes on to look for more errors has a name for every class.
    if (!name_by_numbers(classes.count, arena, names, err)) return false;
    if (!data->names.value) return true;
    NameList found;
    if (!read_entry(data, classes.count, arena, &found, err)) return false;
    std::copy_n(found.names, min_int(found.count, classes.count), *names);
    return check_count(data->names.value, found, classes, err);
}

bool names_read_alone(const DataFile *data, Arena *arena, ClassCount *classes, const char ***names, Error *err)
{
    NameList found = {};
    found.count = data->classes;
    bool counted_by_names = !data->classes && data->names.value;
    if (counted_by_names && !read_entry(data, 0, arena, &found, err)) return false;
    if (found.count < 1 || found.count > MAX_CLASSES)
        return fail(err, "%s: it needs a line such as classes = 3, with a number from 1 to %d", data->path,
                    MAX_CLASSES);
    *classes = {found.count, data->path, counted_by_names ? data->names.line : data->classes_line};
    if (!counted_by_names) return names_read(data, *classes, arena, names, err);
    *names = found.names;
    return true;
}
