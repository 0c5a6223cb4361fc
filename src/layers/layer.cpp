#include "layers/layer.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

static int resolve_input(const Layer *l, const Layer *layers, int named)
{
    while (named + 1 < l->index && layers[named + 1].in_place) named++;
    return named;
}

// `*number` counts the user's sections, back from the layer's if it is negative. It becomes the index of a layer.
static bool find_earlier(const Layer *l, const Section *s, const Layer *layers, const char *key, int *number)
{
    int own = l->number;
    if (own == 0) return section_fail(s, key, "there is no layer before this one");
    if (*number < -own || *number >= own)
        return section_fail(s, key, "%d is not a layer before this one, number %d; use 0 to %d, or -1 to -%d", *number,
                            own, own - 1, own);
    int wanted = *number < 0 ? own + *number : *number;
    *number = l->index - 1;
    while (layers[*number].number > wanted) --*number;
    return true;
}

bool layer_read_inputs(Layer *l, Section *s, const Parser *parser, const char *key, bool keep_preceding)
{
    if (l->in_block) return true;
    int *named;
    int count = section_ints(s, key, &named), kept = keep_preceding ? 1 : 0;
    if (!section_has(s, key)) return section_fail(s, key, "needs `%s`, the layers to read, such as %s=-1", key, key);
    if (count + kept > MAX_INPUTS) return section_fail(s, key, "names %d layers; the limit is %d", count, MAX_INPUTS);
    int *inputs = ARENA_NEW(s->arena, int, count + kept, s->err);
    if (!inputs || count == 0) return false;
    inputs[0] = l->index - 1;
    for (int i = 0; i < count; i++) {
        if (!find_earlier(l, s, parser->layers, key, &named[i])) return false;
        inputs[kept + i] = resolve_input(l, parser->layers, named[i]);
    }
    l->inputs = inputs;
    l->input_count = count + kept;
    return true;
}

const Layer *layer_read_earlier(const Layer *l, Section *s, const Parser *parser, const char *key)
{
    int number = section_int(s, key, -1, -INT32_MAX, INT32_MAX);
    return !section_invalid(s, key) && find_earlier(l, s, parser->layers, key, &number) ? &parser->layers[number]
                                                                                        : nullptr;
}

Shape layer_input_shape(const Layer *l, const Parser *parser)
{
    return l->inputs[0] == NETWORK_INPUT ? parser->input : parser->layers[l->inputs[0]].out;
}

int layer_flat_input(const Layer *l, Section *s, const Parser *parser, int limit)
{
    Shape in = layer_input_shape(l, parser);
    if (shape_values(in) <= limit) return (int)shape_values(in);
    section_fail(s, nullptr, "its input has %d x %d x %d values, and the limit is %d; pool it first", in.w, in.h, in.c,
                 limit);
    return 0;
}

bool layer_check_flat(const Layer *l, Shape in, int values, Error *err)
{
    return shape_values(in) == values ||
           layer_fail(l, err, "gets %d x %d x %d values, but is made for %d; this network runs at its cfg's size only",
                      in.w, in.h, in.c, values);
}

// The next of the blank-separated `*keys` that the section switches on, or null.
static const char *next_key_in_use(Section *s, const char **keys)
{
    while (**keys) {
        int length = (int)strcspn(*keys, " ");
        const char *key = arena_printf(s->arena, s->err, "%.*s", length, *keys);
        if (!key) return nullptr;
        *keys += length + strspn(*keys + length, " ");
        const char *value = section_text(s, key, "0");
        if (strspn(value, "0.") < strlen(value) && strcmp(value, "none") != 0) return key;
    }
    return nullptr;
}

void layer_refuse(Section *s, const char *keys)
{
    while (const char *key = next_key_in_use(s, &keys)) section_report(s, key, true, "not supported");
}

void layer_refuse_in_training(Section *s, const char *keys)
{
    while (const char *key = next_key_in_use(s, &keys))
        if (s->strict) section_report(s, key, true, "not supported in training; remove the line to train without it");
}

void layer_disregard(Section *s, const char *keys)
{
    while (const char *key = next_key_in_use(s, &keys))
        if (s->strict) section_report(s, key, false, "not supported; training goes on without it");
}

bool layer_fail(const Layer *l, Error *err, const char *format, ...)
{
    char text[1024] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    return fail(err, "%s:%d: layer %s [%s]: %s", l->section->file, l->section->line, l->name, l->kind->section, text);
}

bool layer_same_shape(const Layer *, const Shape *inputs, Shape *out, Error *)
{
    *out = inputs[0];
    return true;
}
