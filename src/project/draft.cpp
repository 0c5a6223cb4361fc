#include "project/draft.h"

#include <stdarg.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

struct Change {
    const Section *section;
    const char *comment, *key;
    const char *value;  // null removes the key
};

bool draft_begin(Draft *d, const Network *model, bool keeps_heads, Error *err)
{
    // A cfg's sections lie in one array, which starts with [net].
    *d = {{}, err, model, keeps_heads, model->layers[0].section - 1, nullptr, nullptr, 0};
    d->shapes = ARENA_NEW(&d->arena, Shape, model->layer_count, err);
    return d->shapes != nullptr;
}

static void add_change(Draft *d, Change change)
{
    if (failed(d->err) || !(d->changes = ARENA_GROW(&d->arena, Change, d->changes, d->change_count, d->err))) return;
    d->changes[d->change_count++] = change;
}

void draft_set(Draft *d, const Section *s, const char *comment, const char *key, const char *format, ...)
{
    char value[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);
    add_change(d, {s, comment, key, arena_printf(&d->arena, d->err, "%s", value)});
}

void draft_remove(Draft *d, const Section *s, const char *key)
{
    add_change(d, {s, nullptr, key, nullptr});
}

static void write_section(const Draft *d, const Section *s, FILE *file)
{
    const Change *begin = d->changes, *end = begin + d->change_count;
    fprintf(file, "[%s]\n", s->name);
    bool changed = false;
    for (const Change *c = begin; c != end; c++) {
        if (c->section != s || !c->value) continue;
        if (c->comment) fprintf(file, "%s# %s\n", changed && s == d->net ? "\n" : "", c->comment);
        fprintf(file, "%s=%s\n", c->key, c->value);
        changed = true;
    }
    for (const Option *o = s->options; o != s->options + s->option_count; o++) {
        auto replaces = [&](const Change &c) { return c.section == s && strcmp(c.key, o->key) == 0; };
        if (!o->known || std::any_of(begin, end, replaces)) continue;
        if (changed) fprintf(file, "%s# The rest is as in the model.\n", s == d->net ? "\n" : "");
        changed = false;
        fprintf(file, "%s=%s\n", o->key, o->value);
    }
}

bool draft_write(const Draft *d, const char *path)
{
    AtomicFile file;
    if (failed(d->err) || !atomic_open(&file, path, d->err)) return false;
    fprintf(file.stream,
            "# Written by `darknet detector init` from the model %s. It is an ordinary cfg: change what you like.\n"
            "# Above each layer stand its number and its output, as width x height x channels.\n\n",
            text_show(path_name(d->model->cfg)).text);
    write_section(d, d->net, file.stream);
    for (int i = 0; i < d->model->layer_count; i++) {
        fprintf(file.stream, "\n# %d: %d x %d x %d\n", i, d->shapes[i].w, d->shapes[i].h, d->shapes[i].c);
        write_section(d, d->model->layers[i].section, file.stream);
    }
    return atomic_commit(&file, d->err);
}
