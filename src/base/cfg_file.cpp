// From the lines of a cfg file to its sections.
#include <string.h>

#include <algorithm>

#include "base/cfg_section.h"
#include "base/text.h"

struct CfgFile {
    Section blank;  // what each section starts from
    Section *sections;
    int count, option_count;
};

static char *drop_blanks(char *text)
{
    *std::remove_if(text, text + strlen(text), text_is_blank) = 0;
    return text;
}

// A semicolon needs a blank before it to open a comment, since "400;450" is more likely a list.
static char *drop_comment(char *line)
{
    for (char *c = line; *c; c++) {
        if (*c != '#' && !(*c == ';' && (c == line || text_is_blank(c[-1])))) continue;
        *c = 0;
        break;
    }
    return text_trim(line);
}

static bool open_section(CfgFile *cfg, char *text, int line)
{
    Section s = cfg->blank;
    size_t length = strlen(drop_blanks(text));
    if (length < 3 || text[length - 1] != ']')
        return fail(s.err, "%s:%d: \"%s\": a section starts with [name] on a line of its own", s.file, line,
                    text_show(text).text);
    if (cfg->count == CFG_MAX_SECTIONS)
        return fail(s.err, "%s:%d: more than the limit of %d sections", s.file, line, CFG_MAX_SECTIONS);
    s.line = line;
    s.name = arena_printf(s.arena, s.err, "%.*s", (int)length - 2, text + 1);
    return s.name && arena_append(s.arena, &cfg->sections, &cfg->count, s, s.err);
}

static bool add_option(Section *s, const char *key, const char *value, int line)
{
    if (Option *first = section_option(s, key)) {
        if (!first->repeat_line && strcmp(first->value, value) != 0) first->repeat_line = line;
        return true;
    }
    Option option = {};
    option.key = arena_strdup(s->arena, key, s->err);
    option.value = arena_strdup(s->arena, value, s->err);
    option.line = line;
    return option.key && option.value && arena_append(s->arena, &s->options, &s->option_count, option, s->err);
}

// False if there is no point in reading on.
static bool take_line(CfgFile *cfg, char *text, int line)
{
    const char *file = cfg->blank.file;
    Error *err = cfg->blank.err;
    if (*text == '[') return open_section(cfg, text, line);
    if (cfg->count == 0)
        return fail(err, "%s:%d: \"%s\" stands before any section; a cfg starts with [net]", file, line,
                    text_show(text).text);
    if (++cfg->option_count > CFG_MAX_OPTIONS)
        return fail(err, "%s:%d: more than the limit of %d keys", file, line, CFG_MAX_OPTIONS);
    if (char *value = *text == '=' ? nullptr : text_split(text, '='))
        return add_option(&cfg->sections[cfg->count - 1], drop_blanks(text), text_unquote(value), line);
    fail(err, "%s:%d: \"%s\" is neither [section] nor key=value; a comment starts with #", file, line,
         text_show(text).text);
    return true;
}

bool sections_read(const char *path, bool strict, Arena *arena, Section **sections, int *count, Error *err,
                   const char *text)
{
    CfgFile cfg = {};
    cfg.blank.file = arena_strdup(arena, path, err);
    cfg.blank.strict = strict;
    cfg.blank.arena = arena;
    cfg.blank.err = err;
    int earlier_errors = err->count;
    auto take = [&](char *line, int number) {
        line = drop_comment(text_plain_spaces(line));
        return !*line || take_line(&cfg, line, number);
    };
    if (!cfg.blank.file || (!text && !text_for_each_line(path, err, take))) return false;
    char *rest = text ? arena_strdup(arena, text, err) : nullptr;
    for (int number = 1; rest; number++)
        if (!take(strsep(&rest, "\n"), number)) break;
    if (err->count > earlier_errors) return false;
    if (cfg.count == 0) return fail(err, "%s: no sections; a cfg starts with [net]", path);
    for (int i = 0; i < cfg.count; i++) cfg.sections[i].later_count = cfg.count - 1 - i;
    *sections = cfg.sections;
    *count = cfg.count;
    return true;
}
