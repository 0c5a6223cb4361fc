#include <string.h>

#include "base/text.h"
#include "data/datafile.h"
#include "layers/layer.h"

struct NamesFound {
    int count;
    int blank_line;  // the first one that comes before a name in use; else 0
    ShownText first_unused;
};

static bool read_names(const char *path, int wanted, Arena *arena, const char **names, NamesFound *found, Error *err)
{
    TextReader reader;
    if (!text_open(&reader, path, err)) return false;
    bool ok = true, padded = false;
    for (char *name; ok && (name = text_next(&reader, err)); found->count++) {
        // A spreadsheet pads the first row too. A detector of characters may have a class named "," or ";".
        bool has_word = name[strspn(name, ",;")];
        if (found->count == 0) padded = has_word && strchr(",;", name[strlen(name) - 1]);
        name = text_unquote(padded && has_word ? text_drop_empty_cells(name) : name);
        if (found->count == wanted) found->first_unused = text_show(name);
        if (found->count >= wanted) continue;
        if (!found->blank_line && reader.line != found->count + 1) found->blank_line = found->count + 1;
        names[found->count] = arena_printf(arena, err, "%s", name);
        ok = names[found->count] != nullptr;
    }
    text_close(&reader);
    return ok && !reader.broken;
}

static bool check_names(const char *path, const char *first, const NamesFound &found, ClassCount classes, Error *err)
{
    if (found.count < classes.count)
        return fail(err, "%s: %d name%s, but %s:%d says classes=%d; give each class a line, or correct that", path,
                    found.count, found.count == 1 ? "" : "s", classes.cfg, classes.line, classes.count);
    // With names to spare, a blank line may as well stand for a class.
    if (found.blank_line && found.count > classes.count)
        return fail(err, "%s:%d: a blank line among %d names for %d classes; delete it, or give that class a name",
                    path, found.blank_line, found.count, classes.count);
    if (found.blank_line) warn("%s:%d: blank lines among the names are skipped", path, found.blank_line);
    if (found.count > classes.count)
        warn("%s: %d names, but %s:%d says classes=%d; class 0 is \"%s\", and the names from \"%s\" on are unused",
             path, found.count, classes.cfg, classes.line, classes.count, text_show(first).text,
             found.first_unused.text);
    return true;
}

static bool number_names(int count, Arena *arena, const char **names, Error *err)
{
    for (int i = 0; i < count; i++) {
        names[i] = arena_printf(arena, err, "%d", i);
        if (!names[i]) return false;
    }
    return true;
}

bool names_read(const DataFile *data, ClassCount classes, Arena *arena, const char ***names, Error *err)
{
    if (data->classes && data->classes != classes.count)
        warn("%s:%d: classes = %d, but %s:%d says classes=%d; the cfg counts", data->path, data->classes_line,
             data->classes, classes.cfg, classes.line, classes.count);
    // Numbers come first, so that a caller who goes on to look for more faults has a name for every class.
    *names = ARENA_NEW(arena, const char *, classes.count, err);
    if (!*names || !number_names(classes.count, arena, *names, err)) return false;
    if (!data->names.value) return true;
    NamesFound found = {};
    return datafile_require(data, "names", data->names, err) &&
           read_names(data->names.value, classes.count, arena, *names, &found, err) &&
           check_names(data->names.value, **names, found, classes, err);
}

bool names_read_alone(const DataFile *data, Arena *arena, ClassCount *classes, const char ***names, Error *err)
{
    NamesFound found = {data->classes, 0, {}};
    if (!data->classes && data->names.value &&
        !(datafile_require(data, "names", data->names, err) &&
          read_names(data->names.value, 0, arena, nullptr, &found, err)))
        return false;
    if (found.count < 1 || found.count > MAX_CLASSES)
        return fail(err, "%s: it needs a line such as classes = 3, with a number from 1 to %d", data->path,
                    MAX_CLASSES);
    *classes = {found.count, data->path, data->classes ? data->classes_line : data->names.line};
    return names_read(data, *classes, arena, names, err);
}
