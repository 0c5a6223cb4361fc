#include "base/section.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include <algorithm>

#include "base/text.h"

constexpr int MAX_NUMBER_BYTES = 64;

struct KnownKey {
    char key[48];
    char fallback[32];  // empty if the reader has none
};

static KnownKey *known_key(Section *s, const char *key)
{
    for (int i = 0; i < s->known_count; i++)
        if (strcmp(s->known[i].key, key) == 0) return &s->known[i];
    KnownKey *known = ARENA_GROW(s->arena, KnownKey, s->known, s->known_count, s->err);
    if (!known) return nullptr;
    s->known = known;
    snprintf(known[s->known_count].key, sizeof known->key, "%s", key);
    return &known[s->known_count++];
}

// The key's value, or null. Remembers the question for section_warn_unknown.
static const char *ask(Section *s, const char *key, const char *fallback = nullptr)
{
    KnownKey *known = known_key(s, key);
    if (known && fallback) snprintf(known->fallback, sizeof known->fallback, "%s", fallback);
    Option *option = section_option(s, key);
    if (!option) return nullptr;
    option->known = true;
    return option->value;
}

bool section_has(Section *s, const char *key)
{
    return ask(s, key) != nullptr;
}

const char *section_text(Section *s, const char *key, const char *fallback)
{
    const char *value = ask(s, key, fallback);
    return value ? value : fallback;
}

void section_ignore(Section *s, const char *keys)
{
    char *rest = arena_printf(s->arena, s->err, "%s", keys);
    if (!rest) return;
    while (const char *key = text_field(&rest)) ask(s, key);
}

// What Darknet makes of `text`: it drops all blanks, then takes the longest prefix that is a number, else 0.
static double darknet_number(const char *text, bool integer)
{
    char packed[MAX_NUMBER_BYTES + 1];
    int length = 0;
    for (; *text && length < MAX_NUMBER_BYTES && !(integer && strchr(".eE", *text)); text++)
        if (!text_is_blank(*text)) packed[length++] = *text;
    double number = 0;
    for (; length > 0; length--) {
        packed[length] = 0;
        if (text_double(packed, &number)) break;
    }
    return number;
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
    if (text_double(text, number) && (!integer || (*number == darknet_number(text, true) && !has_thousands_mark(text))))
        return true;
    char advice[128];
    advise(text, integer, advice, sizeof advice);
    const char *kind = integer ? "a whole number" : "a number";
    if (s->strict) return section_report(s, key, true, "\"%s\" is not %s; %s", text_show(text).text, kind, advice);
    *number = darknet_number(text, integer);
    return section_report(s, key, false, "\"%s\" is not %s and is read as %.10g, as in Darknet; %s",
                          text_show(text).text, kind, *number, advice);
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

int section_int(Section *s, const char *key, int fallback, int low, int high)
{
    char shown[sizeof KnownKey::fallback];
    snprintf(shown, sizeof shown, "%d", fallback);
    int value = fallback;
    if (const char *text = ask(s, key, shown)) parse_value(s, key, text, low, high, &value);
    return value;
}

float section_float(Section *s, const char *key, float fallback, float low, float high)
{
    char shown[sizeof KnownKey::fallback];
    snprintf(shown, sizeof shown, "%g", fallback);
    float value = fallback;
    if (const char *text = ask(s, key, shown)) parse_value(s, key, text, low, high, &value);
    return value;
}

bool section_flag(Section *s, const char *key, bool fallback)
{
    const char *text = ask(s, key);
    double number;
    if (s->strict && text && (!text_double(text, &number) || number != floor(number))) {
        section_report(s, key, true, "this is a switch; write 1 for on or 0 for off");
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
    char *rest = arena_printf(s->arena, s->err, "%s", text);
    Number *items = ARENA_NEW(s->arena, Number, std::count(text, text + strlen(text), ',') + 1, s->err);
    if (!rest || !items) return 0;
    int count = 0;
    do {
        char *item = rest;
        rest = text_split(item, ',');
        if (!parse_value(s, key, text_trim(item), low, high, &items[count++])) return 0;
    } while (rest && *rest);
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

static void suggest_choice(const char *word, const char *const *names, int count, char *advice, size_t size)
{
    if (const char *nearest = text_nearest(word, names, count)) {
        snprintf(advice, size, "did you mean %s?", nearest);
        return;
    }
    size_t used = 0;
    for (int i = 0; i < count && used < size; i++)
        used += snprintf(advice + used, size - used, "%s%s", i ? ", " : "use one of ", names[i]);
}

int section_choice(Section *s, const char *key, const char *const *names, int count, int fallback, int otherwise)
{
    const char *word = ask(s, key, fallback >= 0 && fallback < count ? names[fallback] : nullptr);
    if (!word) return fallback;
    for (int i = 0; i < count; i++)
        if (strcmp(word, names[i]) == 0) return i;
    char advice[512] = "";
    suggest_choice(word, names, count, advice, sizeof advice);
    if (s->strict || otherwise < 0) {
        section_report(s, key, true, "unknown value; %s", advice);
        return fallback;
    }
    section_report(s, key, false, "unknown value, read as %s, as in Darknet; %s", names[otherwise], advice);
    return otherwise;
}

static void suggest_key(const Section *s, const char *key, char *advice, size_t size)
{
    const KnownKey *nearest = nullptr;
    for (int i = 0; i < s->known_count; i++) {
        const char *rivals[] = {nearest ? nearest->key : s->known[i].key, s->known[i].key};
        if (text_nearest(key, rivals, COUNT_OF(rivals)) == s->known[i].key) nearest = &s->known[i];
    }
    if (!nearest) return;
    if (const Option *set = section_option(s, nearest->key))
        snprintf(advice, size, "; did you mean %s? Line %d sets it to %s", set->key, set->line,
                 text_show(set->value).text);
    else if (*nearest->fallback)
        snprintf(advice, size, "; did you mean %s? Its default, %s, is in force", nearest->key, nearest->fallback);
    else
        snprintf(advice, size, "; did you mean %s?", nearest->key);
}

// Returns in how many later sections the key occurs.
static int silence_later(const Section *s, const char *key)
{
    int count = 0;
    for (int i = 1; i <= s->later_count; i++) {
        Option *option = strcmp(s[i].name, s->name) == 0 ? section_option(&s[i], key) : nullptr;
        if (!option) continue;
        option->known = true;
        count++;
    }
    return count;
}

static bool asks_for(const Section *s, const char *key)
{
    return std::any_of(s->known, s->known + s->known_count, [=](const KnownKey &k) { return strcmp(k.key, key) == 0; });
}

// A key that sections of another kind know too, as all layers know `stopbackward`, has no one place.
static void name_place(const Section *s, const Section *other, const char *key, char *place, size_t size)
{
    auto also_asks = [=](const Section &later) {
        return strcmp(later.name, other->name) != 0 && asks_for(&later, key);
    };
    if (std::any_of(s + 1, s + 1 + s->later_count, also_asks))
        snprintf(place, size, "; it is a key of single layers");
    else
        snprintf(place, size, "; it is a key of [%s], at line %d", other->name, other->line);
}

void section_warn_unknown(const Section *s, const Section *other)
{
    for (int i = 0; i < s->option_count; i++) {
        const Option *option = &s->options[i];
        if (option->known) continue;
        char advice[640] = "", place[96] = "", elsewhere[48] = "";
        if (other && asks_for(other, option->key)) name_place(s, other, option->key, place, sizeof place);
        suggest_key(s, option->key, advice, sizeof advice);
        if (int more = silence_later(s, option->key))
            snprintf(elsewhere, sizeof elsewhere, " here and in %d more", more);
        section_warn(s, option->key, "unknown key in [%s], ignored%s%s%s", text_show(s->name).text, elsewhere, place,
                     advice);
    }
}
