#include "base/cfg_section.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include <algorithm>

#include "base/checksum.h"
#include "base/text.h"

constexpr int MAX_NUMBER_BYTES = 64;

struct KnownKey {
    char key[48];
};

static bool asks_for(const Section *s, const char *key)
{
    return std::any_of(s->known, s->known + s->known_count, [=](const KnownKey &k) { return strcmp(k.key, key) == 0; });
}

// The key's value, or null. Remembers the question for section_check_keys.
static const char *ask(Section *s, const char *key)
{
    KnownKey known = {};
    TEXT_APPEND(known.key, "%s", key);
    if (!asks_for(s, key)) arena_append(s->arena, &s->known, &s->known_count, known, s->err);
    Option *option = section_option(s, key);
    if (!option) return nullptr;
    option->known = true;
    return option->value;
}

// For a key that is present, and not at its default.
static void record_value(Section *s, const char *key, const void *value, size_t size)
{
    section_option(s, key)->checksum = checksum_add(checksum_add(0, key, strlen(key)), value, size);
}

uint32_t section_checksum(const Section *s)
{
    uint32_t sum = 0;
    for (int i = 0; i < s->option_count; i++) sum += s->options[i].checksum;
    return sum;
}

bool section_has(Section *s, const char *key)
{
    return ask(s, key) != nullptr;
}

const char *section_text(Section *s, const char *key, const char *fallback)
{
    const char *value = ask(s, key);
    return value ? value : fallback;
}

void section_ignore(Section *s, const char *keys)
{
    char *rest = arena_strdup(s->arena, keys, s->err);
    if (!rest) return;
    while (const char *key = text_field(&rest)) ask(s, key);
}

void section_mark_training_keys(Section *s, const char *keys)
{
    for (Option *option = s->options; option < s->options + s->option_count; option++) {
        size_t length = strlen(option->key);
        for (const char *at = keys; *at && (at = strstr(at, option->key)); at++)
            option->training_only |= (at == keys || at[-1] == ' ') && (at[length] == ' ' || !at[length]);
    }
}

// Whether a slip in the key could change the result of the command that reads it.
static bool matters(const Section *s, const char *key)
{
    return s->strict || !section_option(s, key)->training_only;
}

// "6,000", or "6.000" as other locales write it.
static bool has_thousands_mark(const char *text)
{
    const char *digits = "0123456789", *mark = text + strspn(text, digits);
    return mark > text && *text != '0' && (*mark == ',' || *mark == '.') && strspn(mark + 1, digits) == 3;
}

// What to tell the author of `text`, which is not a number of the wanted kind.
static void advise(const char *text, bool integer, char *advice, size_t size)
{
    char dotted[MAX_NUMBER_BYTES];
    snprintf(dotted, sizeof dotted, "%s", text);
    std::replace(dotted, dotted + strlen(dotted), ',', '.');
    double number;
    if (!integer && text_double(dotted, &number))
        snprintf(advice, size, "write %s", dotted);
    else if (integer && has_thousands_mark(text))
        snprintf(advice, size, "write the digits alone, with no mark between thousands");
    else if (integer && text_double(text, &number) && number == floor(number) && fabs(number) <= INT_MAX)
        snprintf(advice, size, "write %d", (int)number);
    else if (strpbrk(text, " \t;"))
        snprintf(advice, size, "a number holds no blanks, a list is separated by commas, and a comment starts with #");
    else
        snprintf(advice, size, "write one such as %s", integer ? "16" : "0.5");
}

// An integer may be written "64.0", but not "1e3" or "1.000", which Darknet would read as 1.
static bool read_number(Section *s, const char *key, const char *text, bool integer, double *number)
{
    if (text_double(text, number) &&
        (!integer || (*number == floor(*number) && !strpbrk(text, "eE") && !has_thousands_mark(text))))
        return true;
    char advice[128];
    advise(text, integer, advice, sizeof advice);
    section_report(s, key, matters(s, key), "\"%s\" is not %s%s; %s", text_show(text).text,
                   integer ? "a whole number" : "a number", matters(s, key) ? "" : ", which only training needs",
                   advice);
    return false;
}

static bool parse_value(Section *s, const char *key, const char *text, int low, int high, int *value)
{
    double number;
    if (!read_number(s, key, text, true, &number)) return false;
    if (number < low && high == INT_MAX) return section_report(s, key, true, "out of range; use %d or more", low);
    if (number < low || number > high) return section_report(s, key, true, "out of range; use %d to %d", low, high);
    *value = (int)number;
    return true;
}

static bool parse_value(Section *s, const char *key, const char *text, float low, float high, float *value)
{
    double number;
    if (!read_number(s, key, text, false, &number)) return false;
    if (number < low && high >= FLT_MAX) return section_report(s, key, true, "out of range; use %g or more", low);
    if (fabs(number) > FLT_MAX || (float)number < low || (float)number > high)
        return section_report(s, key, true, "out of range; use %g to %g", low, high);
    *value = (float)number;
    return true;
}

template <typename Number>
static Number read_scalar(Section *s, const char *key, Number fallback, Number low, Number high)
{
    Number value = fallback;
    const char *text = ask(s, key);
    if (text && parse_value(s, key, text, low, high, &value) && value != fallback)
        record_value(s, key, &value, sizeof value);
    return value;
}

int section_int(Section *s, const char *key, int fallback, int low, int high)
{
    return read_scalar(s, key, fallback, low, high);
}

float section_float(Section *s, const char *key, float fallback, float low, float high)
{
    return read_scalar(s, key, fallback, low, high);
}

bool section_flag(Section *s, const char *key, bool fallback)
{
    const char *text = ask(s, key);
    double number;
    if (text && (!text_double(text, &number) || number != floor(number))) {
        section_report(s, key, matters(s, key), "this is a switch; write 1 for on or 0 for off");
        return fallback;
    }
    return section_int(s, key, fallback, INT_MIN, INT_MAX) != 0;
}

template <typename Number>
static int read_list(Section *s, const char *key, Number low, Number high, Number **values)
{
    *values = nullptr;
    const char *text = ask(s, key);
    if (!text) return 0;
    char *rest = arena_strdup(s->arena, text, s->err);
    Number *items = ARENA_NEW(s->arena, Number, std::count(text, text + strlen(text), ',') + 1, s->err);
    if (!rest || !items) return 0;
    int count = 0;
    do {
        char *item = rest;
        rest = text_split(item, ',');
        if (!parse_value(s, key, text_trim(item), low, high, &items[count++])) return 0;
    } while (rest && *rest);
    record_value(s, key, items, count * sizeof *items);
    *values = items;
    return count;
}

int section_ints(Section *s, const char *key, int **values)
{
    return read_list(s, key, INT_MIN, INT_MAX, values);
}

int section_floats(Section *s, const char *key, float **values)
{
    return read_list(s, key, -FLT_MAX, FLT_MAX, values);
}

int section_choice(Section *s, const char *key, const char *const *names, int count, int fallback)
{
    const char *word = ask(s, key);
    if (!word) return fallback;
    for (int i = 0; i < count; i++) {
        if (strcmp(word, names[i]) != 0) continue;
        if (i != fallback) record_value(s, key, word, strlen(word));
        return i;
    }
    char advice[512] = "";
    const char *nearest = text_nearest(word, names, count);
    if (nearest) TEXT_APPEND(advice, "did you mean %s?", nearest);
    for (int i = 0; !nearest && i < count; i++) TEXT_APPEND(advice, "%s%s", i ? ", " : "use one of ", names[i]);
    section_report(s, key, true, "unknown value; %s", advice);
    return fallback;
}

// As in activation_function or use_letter_box. Of several it gives the longest.
static const char *key_within(const Section *s, const char *key)
{
    constexpr size_t MIN_LETTERS = 4;
    const char *found = nullptr;
    for (const KnownKey *known = s->known; known < s->known + s->known_count; known++)
        if (strlen(known->key) >= (found ? strlen(found) : MIN_LETTERS) && strcasestr(key, known->key))
            found = known->key;
    return found;
}

static const char *nearest_key(const Section *s, const char *key)
{
    const char *nearest = nullptr;
    for (int i = 0; i < s->known_count; i++) {
        const char *rivals[] = {nearest ? nearest : s->known[i].key, s->known[i].key};
        if (text_nearest(key, rivals, COUNT_OF(rivals)) == s->known[i].key) nearest = s->known[i].key;
    }
    return nearest ? nearest : key_within(s, key);
}

// A key that sections of another kind know too, as all layers know `stopbackward`, has no one place.
static void name_place(const Section *s, const Section *other, const char *key, char *place, size_t size)
{
    auto also_asks = [=](const Section &later) {
        return strcmp(later.name, other->name) != 0 && asks_for(&later, key);
    };
    if (std::any_of(s + 1, s + 1 + s->later_count, also_asks))
        snprintf(place, size, "it is a key of single layers; move it there");
    else
        snprintf(place, size, "it is a key of [%s], at line %d; move it there", other->name, other->line);
}

static void report_unknown(Section *s, const Section *other, const char *key)
{
    char advice[128] = "remove it, or start the line with #", elsewhere[48] = "";
    bool fatal = s->strict;
    if (other && asks_for(other, key)) {
        name_place(s, other, key, advice, sizeof advice);
        fatal = matters(s, key);
    } else if (const char *nearest = nearest_key(s, key)) {
        snprintf(advice, sizeof advice, "did you mean %s? If not, remove the line", nearest);
        fatal = true;
    }
    if (int more = section_silence_later(s, key, nullptr))
        snprintf(elsewhere, sizeof elsewhere, ", here and in %d more", more);
    if (fatal)
        section_fail(s, key, "unknown key in [%s]%s; %s", text_show(s->name).text, elsewhere, advice);
    else
        section_warn(s, key, "unknown key in [%s]%s, so it has no effect; %s", text_show(s->name).text, elsewhere,
                     advice);
}

// The message of an invalid key has named its repeat already.
void section_check_keys(Section *s, const Section *other)
{
    for (const Option *option = s->options; option < s->options + s->option_count; option++) {
        if (!option->known && !option->told)
            report_unknown(s, other, option->key);
        else if (option->known && option->repeat_line && !option->invalid)
            section_report(s, option->key, matters(s, option->key), "is set twice; remove one of the two lines");
    }
}
