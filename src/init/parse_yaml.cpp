// YAML, through libyaml.
#include <yaml.h>

#include "init/document.h"

static bool take_event(Document *d, const yaml_event_t *event)
{
    int line = (int)event->start_mark.line + 1;
    bool is_key = d->depth > 0 && d->open[d->depth - 1].is_map && !d->has_key;
    switch (event->type) {
    case YAML_MAPPING_START_EVENT:
    case YAML_SEQUENCE_START_EVENT: return document_open(d, line, event->type == YAML_MAPPING_START_EVENT);
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT: return document_close(d, nullptr);
    case YAML_ALIAS_EVENT:
        return fail(d->err, "%s:%d: aliases are not supported; write out the value in place of *%s", d->file, line,
                    (const char *)event->data.alias.anchor);
    case YAML_SCALAR_EVENT: break;
    default: return true;
    }
    const char *text = (const char *)event->data.scalar.value;
    if (is_key) {
        document_key(d, text, strlen(text));
        return true;
    }
    bool is_null = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (!*text || strcmp(text, "~") == 0 || strcmp(text, "null") == 0);
    return document_open(d, line, false) && document_close(d, is_null ? nullptr : text);
}

// A fault in the encoding comes with an offset instead of a place.
static yaml_mark_t mark_at(FILE *stream, size_t offset)
{
    yaml_mark_t mark = {};
    rewind(stream);
    for (int c; mark.index < offset && (c = getc(stream)) != EOF; mark.index++) {
        mark.line += c == '\n';
        mark.column = c == '\n' ? 0 : mark.column + 1;
    }
    return mark;
}

static bool report(const Document *d, const yaml_parser_t *parser, FILE *stream)
{
    if (parser->error == YAML_MEMORY_ERROR) return document_out_of_memory(d);
    yaml_mark_t mark =
        parser->error == YAML_READER_ERROR ? mark_at(stream, parser->problem_offset) : parser->problem_mark;
    char cause[256];
    if (parser->context)
        snprintf(cause, sizeof cause, "%s, %s from line %zu", parser->problem, parser->context,
                 parser->context_mark.line + 1);
    return document_damaged(d, "YAML", mark.line + 1, mark.column + 1, parser->context ? cause : parser->problem);
}

bool parse_yaml(Document *d, FILE *stream)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) return document_out_of_memory(d);
    yaml_parser_set_input_file(&parser, stream);
    bool ok = true;
    for (bool more = true; ok && more;) {
        yaml_event_t event;
        ok = yaml_parser_parse(&parser, &event) ? take_event(d, &event) : report(d, &parser, stream);
        more = event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return ok;
}
