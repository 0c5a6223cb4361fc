// YAML, through libyaml.
#include <sys/stat.h>
#include <yaml.h>

#include <algorithm>
#include <string_view>

#include "base/document.h"
#include "base/text.h"

constexpr size_t YAML_MAX_BYTES = 64 * MIB;
constexpr int YAML_MAX_ANCHORS = 1000, YAML_MAX_ALIASED_EVENTS = 1000000;

// The events of anchored nodes are kept, and an alias plays them again.
struct YamlEvent {
    yaml_event_type_t type;
    int line;
    const char *text;  // of a scalar
    bool is_null;
};

struct YamlAnchor {
    const char *name;
    int depth;
    int first, end;  // among the kept events; `end` is 0 while the node is open
};

struct YamlReader {
    Document *d;
    Arena arena;
    YamlEvent *events;
    int event_count, aliased_events;
    size_t aliased_bytes;
    YamlAnchor anchors[YAML_MAX_ANCHORS];
    int anchor_count;
    YamlAnchor *open[DOCUMENT_MAX_DEPTH + 1];
    int open_count;
};

// ---------------------------------------------------------------- events

static bool emit(Document *d, YamlEvent event)
{
    if (event.type == YAML_MAPPING_END_EVENT || event.type == YAML_SEQUENCE_END_EVENT)
        return document_close(d, nullptr);
    if (event.type != YAML_SCALAR_EVENT) return document_open(d, event.line, event.type == YAML_MAPPING_START_EVENT);
    if (d->depth > 0 && d->open[d->depth - 1].is_map && !d->has_key) {
        document_key(d, event.text, strlen(event.text));
        return true;
    }
    return document_open(d, event.line, false) && document_close(d, event.is_null ? nullptr : event.text);
}

// The event's text must last as long as the reader if an anchor is open.
static bool play(YamlReader *r, YamlEvent event)
{
    if (!emit(r->d, event)) return false;
    if (r->open_count == 0) return true;
    if (!arena_append(&r->arena, &r->events, &r->event_count, event, r->d->err)) return false;
    if (r->open[r->open_count - 1]->depth == r->d->depth) r->open[--r->open_count]->end = r->event_count;
    return true;
}

static bool open_anchor(YamlReader *r, const char *name, int line)
{
    if (r->anchor_count == YAML_MAX_ANCHORS)
        return fail_at(r->d->err, r->d->file, line, "more than the limit of %d anchors", YAML_MAX_ANCHORS);
    YamlAnchor *anchor = r->open[r->open_count++] = &r->anchors[r->anchor_count++];
    *anchor = {arena_strdup(&r->arena, name, r->d->err), r->d->depth, r->event_count, 0};
    return anchor->name != nullptr;
}

static bool play_alias(YamlReader *r, const char *name, int line)
{
    int at = r->anchor_count - 1;
    while (at >= 0 && strcmp(r->anchors[at].name, name) != 0) at--;
    if (at < 0 || r->anchors[at].end == 0)
        return fail_at(r->d->err, r->d->file, line,
                       "*%s refers to no finished value that is marked &%s; if it is text, put it in quotes",
                       text_show(name).text, text_show(name).text);
    for (int i = r->anchors[at].first; i < r->anchors[at].end; i++) {
        r->aliased_bytes += strlen(r->events[i].text);
        if (++r->aliased_events > YAML_MAX_ALIASED_EVENTS || r->aliased_bytes > YAML_MAX_BYTES)
            return fail_at(r->d->err, r->d->file, line,
                           "the aliases stand for more than the limit of %d values or %zu MiB", YAML_MAX_ALIASED_EVENTS,
                           YAML_MAX_BYTES / MIB);
        if (!play(r, r->events[i])) return false;
    }
    return true;
}

static bool take_event(YamlReader *r, const yaml_event_t *parsed)
{
    YamlEvent event = {parsed->type, (int)parsed->start_mark.line + 1, "", false};
    const yaml_char_t *anchor = nullptr;
    switch (parsed->type) {
    case YAML_ALIAS_EVENT: return play_alias(r, (const char *)parsed->data.alias.anchor, event.line);
    case YAML_MAPPING_START_EVENT: anchor = parsed->data.mapping_start.anchor; break;
    case YAML_SEQUENCE_START_EVENT: anchor = parsed->data.sequence_start.anchor; break;
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT: break;
    case YAML_SCALAR_EVENT:
        anchor = parsed->data.scalar.anchor;
        event.text = (const char *)parsed->data.scalar.value;
        event.is_null = parsed->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                        (!*event.text || strcmp(event.text, "~") == 0 || strcasecmp(event.text, "null") == 0);
        break;
    default: return true;
    }
    if (anchor && !open_anchor(r, (const char *)anchor, event.line)) return false;
    if (r->open_count > 0 && !(event.text = arena_strdup(&r->arena, event.text, r->d->err))) return false;
    return play(r, event);
}

// ---------------------------------------------------------------- complaints

static const char *in_plain_words(const yaml_parser_t *parser, char at)
{
    static constexpr char BACKSLASH[] = "a backslash within double quotes; write the path with / or in single quotes";
    static constexpr char INDENTED[] = "this line is not indented like its neighbours, or text follows a closing quote";
    static constexpr char TAB[] = "a tab; indent with blanks";
    static const struct {
        const char *problem, *words;
    } COMPLAINTS[] = {
        {"mapping values are not allowed", "a colon in a value that is not in quotes, or a line that is indented too "
                                           "far, or no blank after the colon of the line before"},
        {"escape", BACKSLASH},
        {"hexdecimal", BACKSLASH},
        {"tab character", TAB},
        {"expected ',' or ']'", "a list in [ ] lacks a comma or its closing bracket"},
        {"expected ',' or '}'", "a map in { } lacks a comma or its closing brace"},
        {"expected node content", "a value is missing, or a bracket is not closed"},
        {"expected ':'", "a line lacks the colon and the blank after its key"},
        {"expected key", INDENTED},
        {"expected '-' indicator", INDENTED},
        {"entries are not allowed", "each item of a list needs a line of its own"},
        {"unexpected end of stream", "a quote is not closed"},
        {"expected <document start>", INDENTED},
    };
    if (at == '\t') return TAB;
    for (const auto &complaint : COMPLAINTS)
        if (strstr(parser->problem, complaint.problem)) return complaint.words;
    return "a value starts with a sign that means something in YAML; put it in quotes";
}

// The byte at which the character with that index starts.
static char byte_of_character(const char *text, size_t index)
{
    for (; *text && index > 0; index--) text += max_int(text_character_bytes(text), 1);
    return *text;
}

static bool report(const Document *d, const yaml_parser_t *parser, const char *text)
{
    if (parser->error == YAML_MEMORY_ERROR) return document_out_of_memory(d);
    if (parser->error == YAML_READER_ERROR) return fail(d->err, "%s: this is not text; save it as UTF-8", d->file);
    yaml_mark_t mark = parser->problem_mark;
    char cause[256];
    int used = snprintf(cause, sizeof cause, "%s", in_plain_words(parser, byte_of_character(text, mark.index)));
    if (parser->context && parser->context_mark.line < mark.line && !strstr(parser->context, "block"))
        snprintf(cause + used, sizeof cause - used, "; it starts on line %zu", parser->context_mark.line + 1);
    return document_damaged(d, "YAML", mark.line + 1, mark.column + 1, cause);
}

// ---------------------------------------------------------------- the file

// Comments in an editor's own code page are common, and libyaml refuses them. So what is not UTF-8 becomes U+FFFD, and
// control characters go. `text` ends in a NUL.
static std::string_view as_printable(std::string_view text, Arena *arena, Error *err)
{
    constexpr std::string_view REPLACEMENT = "\uFFFD";
    if (text.substr(0, 2) == "\xff\xfe" || text.substr(0, 2) == "\xfe\xff") return text;  // libyaml reads UTF-16
    char *copy = ARENA_NEW(arena, char, REPLACEMENT.size() * text.size() + 1, err), *end = copy;
    for (const char *at = text.data(); copy && at < text.end();) {
        int code = 0, length = *at ? text_character(at, &code) : 1;
        bool is_control = code < ' ' ? code != '\t' && code != '\n' && code != '\r' : code >= 0x7f && code < 0xa0;
        if (length == 0)
            end = std::copy(REPLACEMENT.begin(), REPLACEMENT.end(), end);
        else if (!is_control && code != 0xfeff)
            end = std::copy_n(at, length, end);
        at += max_int(length, 1);
    }
    return {copy, (size_t)(end - copy)};
}

// Its data is null after an error.
static std::string_view read_text(const Document *d, FILE *stream, Arena *arena)
{
    struct stat status;
    size_t size = fstat(fileno(stream), &status) == 0 ? status.st_size : 0;
    if (size > YAML_MAX_BYTES) {
        fail(d->err, "%s: more than %zu MiB, the limit for a YAML file", d->file, YAML_MAX_BYTES / MIB);
        return {};
    }
    char *text = ARENA_NEW(arena, char, size + 1, d->err);
    return text ? as_printable({text, fread(text, 1, size, stream)}, arena, d->err) : std::string_view();
}

static bool parse_text(YamlReader *r, std::string_view text)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) return document_out_of_memory(r->d);
    yaml_parser_set_input_string(&parser, (const yaml_char_t *)text.data(), text.size());
    bool ok = true;
    for (bool more = true; ok && more;) {
        yaml_event_t event;
        ok = yaml_parser_parse(&parser, &event) ? take_event(r, &event) : report(r->d, &parser, text.data());
        more = event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return ok;
}

bool parse_yaml(Document *d, FILE *stream)
{
    YamlReader r = {};
    r.d = d;
    std::string_view text = read_text(d, stream, &r.arena);
    bool ok = text.data() && parse_text(&r, text);
    arena_free(&r.arena);
    return ok;
}
