#include "data/datafile.h"

#include <string.h>

#include "base/file.h"
#include "data/paths.h"

enum ValueKind { VALUE_INPUT, VALUE_OUTPUT, VALUE_WORD, VALUE_TEXT };

struct DataKey {
    const char *name;
    ValueKind kind;
    DataEntry *entry;
};

// The first key that looks like a misspelling of a known one.
struct NearMiss {
    const char *written;
    int line;
};

constexpr int MAX_KEYS = 32;

struct DataReader {
    const char *path;
    const DataKey *keys;
    int key_count;
    Arena *arena;
    Error *err;
    NearMiss near_misses[MAX_KEYS];  // for each of `keys`
};

// In a path, a comment needs a blank before it.
static char *find_comment(char *value)
{
    for (char *mark = strchr(value, '#'); mark; mark = strchr(mark + 1, '#'))
        if (mark == value || text_is_blank(mark[-1])) return mark;
    return nullptr;
}

// The path that exists, else `written`. Null if memory runs out.
static const char *find_input(const DataReader *reader, const char *written)
{
    Candidates candidates;
    if (!path_candidates(written, reader->path, reader->arena, &candidates, reader->err)) return nullptr;
    int found = candidates_find(&candidates);
    return found < 0 || !*written ? written : candidates.paths[found];
}

// "set #2/train.txt" is a path if it exists, and otherwise a path with a comment.
static const char *input_value(const DataReader *reader, char *value)
{
    const char *whole = find_input(reader, value);
    char *comment = find_comment(value);
    if (!whole || !comment || file_exists(whole)) return whole;
    *comment = 0;
    return find_input(reader, text_unquote(text_trim(value)));
}

static const char *output_value(const DataReader *reader, char *value, int line)
{
    if (*value != '~' && file_exists(value)) return value;
    if (char *comment = find_comment(value)) {
        if (comment[1] && !text_is_blank(comment[1]))
            warn("%s:%d: \"%s\" is read as a comment; if it belongs to the folder's name, create that folder first",
                 reader->path, line, text_show(comment).text);
        *comment = 0;
    }
    const char *path = path_as_meant(text_unquote(text_trim(value)), reader->arena, reader->err);
    if (path && *path && strncmp(path + 1, ":/", 2) == 0)
        warn("%s:%d: %s starts with a Windows drive, which here is a subfolder of the working folder", reader->path,
             line, text_show(path).text);
    return path;
}

static const char *read_value(const DataReader *reader, ValueKind kind, const char *text, int line)
{
    char *value = arena_strdup(reader->arena, text, reader->err);
    if (!value) return nullptr;
    switch (kind) {
    case VALUE_INPUT: return input_value(reader, text_unquote(value));
    case VALUE_OUTPUT: return output_value(reader, text_unquote(value), line);
    case VALUE_WORD: text_split(value, '#'); return text_unquote(text_trim(text_plain_spaces(value)));
    default: return value;
    }
}

// The key that `name` misspells, shortens or goes on from, as `valid_list` does; -1 if there is none.
static int nearest_key(const DataReader *reader, const char *name)
{
    const char *names[MAX_KEYS];
    for (int i = 0; i < reader->key_count; i++) names[i] = reader->keys[i].name;
    const char *nearest = text_nearest(name, names, reader->key_count);
    for (int i = 0; i < reader->key_count; i++)
        if (nearest ? names[i] == nearest : strncasecmp(name, names[i], strlen(names[i])) == 0) return i;
    return -1;
}

static const DataKey *find_key(DataReader *reader, const char *name, int line)
{
    for (int i = 0; i < reader->key_count; i++)
        if (strcmp(reader->keys[i].name, name) == 0) return &reader->keys[i];
    int nearest = nearest_key(reader, name);
    if (nearest >= 0 && !reader->near_misses[nearest].written)
        reader->near_misses[nearest] = {arena_strdup(reader->arena, name, reader->err), line};
    else
        warn("%s:%d: unknown key \"%s\", ignored", reader->path, line, text_show(name).text);
    return nullptr;
}

// Beside the key itself, one like it is an alternative that the user has put aside, such as `train_old`.
static void report_near_misses(const DataReader *reader)
{
    for (int i = 0; i < reader->key_count; i++) {
        const DataKey *key = &reader->keys[i];
        NearMiss miss = reader->near_misses[i];
        if (miss.written && key->entry->line)
            warn("%s:%d: unknown key \"%s\", ignored; line %d sets %s", reader->path, miss.line,
                 text_show(miss.written).text, key->entry->line, key->name);
        else if (miss.written)
            fail(reader->err, "%s:%d: unknown key \"%s\"; did you mean %s? If not, delete the line", reader->path,
                 miss.line, text_show(miss.written).text, key->name);
    }
}

static bool take_line(DataReader *reader, char *text, int line)
{
    if (*text == '#' || *text == ';') return true;
    const char *written = text_split(text, '=');
    if (!written)
        return fail(reader->err, "%s:%d: \"%s\" is not key = value; %s", reader->path, line, text_show(text).text,
                    *text == '[' ? "this looks like a cfg, where a .data file is expected"
                                 : "a .data file has lines such as train = train.txt");
    const DataKey *key = find_key(reader, text_trim(text_plain_spaces(text)), line);
    if (!key) return true;
    const char *value = read_value(reader, key->kind, written, line);
    if (!value) return false;
    if (!*value)
        warn("%s:%d: %s has no value and is ignored", reader->path, line, key->name);
    else if (!key->entry->line)
        *key->entry = {value, line};
    else if (strcmp(key->entry->value, value) != 0)
        fail(reader->err, "%s:%d: %s = %s, but line %d says %s; keep one of them", reader->path, line, key->name,
             text_show(value).text, key->entry->line, text_show(key->entry->value).text);
    return true;
}

static int positive_number(const DataReader *reader, const char *key, DataEntry entry)
{
    int number = 0;
    if (entry.value && (!text_int(entry.value, &number) || number < 1))
        fail(reader->err, "%s:%d: %s = %s: use a whole number, 1 or more", reader->path, entry.line, key,
             text_show(entry.value).text);
    return number;
}

bool datafile_read(const char *path, Arena *arena, DataFile *data, Error *err)
{
    *data = {};
    data->path = arena_strdup(arena, path, err);
    data->backup.value = "backup";
    data->results.value = "results";
    data->eval.value = "voc";
    DataEntry classes = {}, save_weights = {}, save_last = {}, top = {};
    const DataKey keys[] = {
        {"train", VALUE_INPUT, &data->train},
        {"valid", VALUE_INPUT, &data->valid},
        {"difficult", VALUE_INPUT, &data->difficult},
        {"names", VALUE_INPUT, &data->names},
        {"weights", VALUE_INPUT, &data->weights},
        {"coco_ids", VALUE_INPUT, &data->coco_ids},
        {"backup", VALUE_OUTPUT, &data->backup},
        {"results", VALUE_OUTPUT, &data->results},
        {"eval", VALUE_WORD, &data->eval},
        {"hint", VALUE_TEXT, &data->hint},
        {"classes", VALUE_WORD, &classes},
        {"saveweights", VALUE_WORD, &save_weights},
        {"savelast", VALUE_WORD, &save_last},
        {"labels", VALUE_INPUT, &data->labels},
        {"top", VALUE_WORD, &top},
        // CVAT names the keys after its subsets.
        {"Train", VALUE_INPUT, &data->train},
        {"Validation", VALUE_INPUT, &data->valid},
        {"validation", VALUE_INPUT, &data->valid},
        {"val", VALUE_INPUT, &data->valid},
    };
    static_assert(COUNT_OF(keys) <= MAX_KEYS, "the reader has an entry for each");
    DataReader reader = {path, keys, COUNT_OF(keys), arena, err, {}};

    int earlier_errors = err->count;
    if (!data->path) return false;
    text_for_each_line(path, err, [&](char *text, int line) { return take_line(&reader, text, line); });
    report_near_misses(&reader);
    data->classes = positive_number(&reader, "classes", classes);
    data->classes_line = classes.line;
    data->save_weights = positive_number(&reader, "saveweights", save_weights);
    data->save_last = positive_number(&reader, "savelast", save_last);
    data->top = positive_number(&reader, "top", top);
    return err->count == earlier_errors;
}

bool datafile_require(const DataFile *data, const char *key, DataEntry entry, Error *err)
{
    if (!entry.value) return fail(err, "%s: no %s entry; add a line such as %s = %s.txt", data->path, key, key, key);
    if (file_exists(entry.value)) return true;
    Arena scratch = {};
    Candidates tried;
    const char *hint = data->hint.value;
    if (path_candidates(entry.value, data->path, &scratch, &tried, err))
        fail_as(err, ERROR_NOT_FOUND, "%s:%d: %s = %s: not found; tried %s%s%s", data->path, entry.line, key,
                text_show(entry.value).text, candidates_show(&tried).text, hint ? "\n  hint: " : "",
                hint ? text_show(hint).text : "");
    arena_free(&scratch);
    return false;
}
