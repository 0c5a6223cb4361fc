#include "base/text.h"

#include <float.h>
#include <math.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>
#include <string.h>

#include <algorithm>
#include <charconv>

bool text_is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool text_is_one_of(std::string_view word, std::initializer_list<std::string_view> words)
{
    return std::any_of(words.begin(), words.end(), [=](std::string_view known) {
        return known.size() == word.size() &&
               (word.empty() || strncasecmp(known.data(), word.data(), word.size()) == 0);
    });
}

char *text_trim(char *text)
{
    while (text_is_blank(*text)) text++;
    char *end = text + strlen(text);
    while (end > text && text_is_blank(end[-1])) end--;
    *end = 0;
    return text;
}

char *text_unquote(char *text)
{
    size_t length = strlen(text);
    if (length < 3 || text[0] != '"' || text[length - 1] != '"') return text;
    text[length - 1] = 0;
    return text + 1;
}

char *text_drop_empty_cells(char *text)
{
    for (char *end = text + strlen(text); end > text && strchr(",;", end[-1]);) *--end = 0;
    return text_trim(text);
}

char *text_field(char **rest)
{
    char *field = *rest;
    while (text_is_blank(*field)) field++;
    char *end = field;
    while (*end && !text_is_blank(*end)) end++;
    *rest = *end ? end + 1 : end;
    *end = 0;
    return end > field ? field : nullptr;
}

char *text_split(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (!at) return nullptr;
    *at = 0;
    return text_trim(at + 1);
}

template <typename Number>
static bool parse_whole(const char *text, Number *value)
{
    if (text[0] == '+' && text[1] != '-') text++;
    const char *end = text + strlen(text);
    Number number = 0;
    std::from_chars_result result = std::from_chars(text, end, number);
    if (result.ec != std::errc() || result.ptr != end || !isfinite((double)number)) return false;
    *value = number;
    return true;
}

bool text_int(const char *text, int *value)
{
    return parse_whole(text, value);
}

bool text_int64(const char *text, int64_t *value)
{
    return parse_whole(text, value);
}

bool text_double(const char *text, double *value)
{
    return parse_whole(text, value);
}

// By way of a double, so that a number too small for a float is 0 and not an error.
bool text_float(const char *text, float *value)
{
    double number;
    if (!text_double(text, &number) || fabs(number) > FLT_MAX) return false;
    *value = (float)number;
    return true;
}

int text_character(const char *text, int *code)
{
    rapidjson::MemoryStream bytes(text, strnlen(text, 4));
    unsigned decoded = *code = (unsigned char)*text;
    if (decoded < 0x80) return 1;
    if (!rapidjson::UTF8<>::Decode(bytes, &decoded)) return 0;
    *code = (int)decoded;
    return (int)bytes.Tell();
}

int text_character_bytes(const char *text)
{
    int code;
    return text_character(text, &code);
}

char *text_plain_spaces(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        int code, length = text_character(from, &code);
        bool space =
            length > 0 && (code == 0xa0 || (code >= 0x2000 && code <= 0x200b) || code == 0x202f || code == 0x3000);
        *to++ = space ? ' ' : *from;
        from += space ? length : 1;
    }
    *to = 0;
    return text;
}
