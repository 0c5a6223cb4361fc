#include "project/cfg_editor.h"

#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"

struct Change {
    const Section *section;
    const char *comment, *key;
    const char *value;  // null removes the key
};

bool cfg_editor_begin(CfgEditor *editor, const Network *model, bool keeps_heads, Error *err)
{
    // A cfg's sections lie in one array, which starts with [net].
    *editor = {{}, err, model, keeps_heads, model->layers[0].source - 1, nullptr, nullptr, 0};
    editor->shapes = ARENA_NEW(&editor->arena, Shape, model->layer_count, err);
    return editor->shapes != nullptr;
}

void cfg_editor_set(CfgEditor *editor, const Section *s, const char *comment, const char *key, const char *format, ...)
{
    char text[4096] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    const char *value = arena_strdup(&editor->arena, text, editor->err);
    arena_append(&editor->arena, &editor->changes, &editor->change_count, {s, comment, key, value}, editor->err);
}

void cfg_editor_remove(CfgEditor *editor, const Section *s, const char *key)
{
    arena_append(&editor->arena, &editor->changes, &editor->change_count, {s, nullptr, key, nullptr}, editor->err);
}

static void write_section(const CfgEditor *editor, const Section *s, FILE *file)
{
    const Change *begin = editor->changes, *end = begin + editor->change_count;
    fprintf(file, "[%s]\n", s->name);
    bool changed = false;
    for (const Change *c = begin; c != end; c++) {
        if (c->section != s || !c->value) continue;
        if (c->comment) fprintf(file, "%s# %s\n", changed && s == editor->net ? "\n" : "", c->comment);
        fprintf(file, "%s=%s\n", c->key, c->value);
        changed = true;
    }
    for (const Option *o = s->options; o != s->options + s->option_count; o++) {
        auto replaces = [&](const Change &c) { return c.section == s && strcmp(c.key, o->key) == 0; };
        if (!o->known || std::any_of(begin, end, replaces)) continue;
        if (changed) fprintf(file, "%s# The rest is as in the model.\n", s == editor->net ? "\n" : "");
        changed = false;
        fprintf(file, "%s=%s\n", o->key, o->value);
    }
}

bool cfg_editor_write(const CfgEditor *editor, const char *path)
{
    AtomicFile file;
    if (failed(editor->err) || !atomic_open(&file, path, editor->err)) return false;
    fprintf(file.stream,
            "# Written by `darknet detector init` from the model %s. It is an ordinary cfg: change what you like.\n"
            "# Above each layer stand its number and its output, as width x height x channels.\n\n",
            text_show(path_name(editor->model->cfg)).text);
    write_section(editor, editor->net, file.stream);
    const Network *model = editor->model;
    for (int number = 0; number < network_sections_in(model, model->layer_count); number++) {
        int last = network_layers_before(model, number + 1) - 1;
        Shape out = editor->shapes[last];
        fprintf(file.stream, "\n# %d: %d x %d x %d\n", number, out.w, out.h, out.c);
        write_section(editor, model->layers[last].source, file.stream);
    }
    return atomic_commit(&file, editor->err);
}
