// Where a key stands, and messages that say so.
#include <string.h>

#include <algorithm>

#include "base/cfg_section.h"
#include "base/text.h"

struct Message {
    char text[sizeof(Error::message)];
};

Option *section_option(const Section *s, const char *key)
{
    for (int i = 0; key && i < s->option_count; i++)
        if (strcmp(s->options[i].key, key) == 0) return &s->options[i];
    return nullptr;
}

int section_line(const Section *s, const char *key)
{
    const Option *option = section_option(s, key);
    return option ? option->line : s->line;
}

SectionPlace section_place(const Section *s, const char *key)
{
    SectionPlace place;
    const Option *option = section_option(s, key);
    if (option && option->repeat_line)
        snprintf(place.text, sizeof place.text, "line %d, which wins over line %d", option->line, option->repeat_line);
    else if (option)
        snprintf(place.text, sizeof place.text, "line %d", option->line);
    else
        snprintf(place.text, sizeof place.text, "the default of the section on line %d", s->line);
    return place;
}

bool section_invalid(const Section *s, const char *key)
{
    return std::any_of(s->options, s->options + s->option_count,
                       [=](const Option &option) { return option.invalid && (!key || strcmp(option.key, key) == 0); });
}

static Message describe(const Section *s, const char *key, const char *text)
{
    Message message = {};
    const Option *option = section_option(s, key);
    TEXT_APPEND(message.text, "%s:%d: ", s->file, section_line(s, key));
    if (option)
        TEXT_APPEND(message.text, "%.100s=%s: %s", text_show(key).text, text_show(option->value).text, text);
    else
        TEXT_APPEND(message.text, "[%s]: %s", text_show(s->name).text, text);
    if (option && option->repeat_line)
        TEXT_APPEND(message.text, " (line %d sets it again, but the first wins)", option->repeat_line);
    return message;
}

bool section_fail(const Section *s, const char *key, const char *format, ...)
{
    char text[1000] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    if (Option *option = section_option(s, key)) option->invalid = true;
    return fail(s->err, "%s", describe(s, key, text).text);
}

void section_warn(const Section *s, const char *key, const char *format, ...)
{
    char text[1000] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    warn("%s", describe(s, key, text).text);
}

int section_silence_later(Section *s, const char *key, const char *value)
{
    int count = 0;
    for (Section *later = s + 1; later <= s + s->later_count; later++) {
        if (strcmp(later->name, s->name) != 0) continue;
        Option *twin = section_option(later, key);
        if (key && (!twin || (value && strcmp(twin->value, value) != 0))) continue;
        (twin ? twin->told : later->told) = true;
        count++;
    }
    return count;
}

bool section_report(Section *s, const char *key, bool fatal, const char *format, ...)
{
    Option *option = section_option(s, key);
    if (option) option->invalid |= fatal;
    if (option ? option->told : s->told) return !fatal;
    char text[1000] = "";
    TEXT_APPEND_ARGUMENTS(text, format);
    if (int more = section_silence_later(s, option ? key : nullptr, option ? option->value : nullptr))
        TEXT_APPEND(text, " (likewise in %d later section%s)", more, more == 1 ? "" : "s");
    if (fatal) return section_fail(s, key, "%s", text);
    section_warn(s, key, "%s", text);
    return true;
}
