#include "base/text.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>

constexpr int MALFORMED = EOF - 1;
constexpr char UTF8_MARK[] = "\xef\xbb\xbf";
constexpr char DOS_END = 0x1a;  // `copy a+b c` on Windows appends it
constexpr int MAX_WORD = 64;

void text_attach(TextReader *reader, FILE *stream, const char *name)
{
    reader->name = name;
    reader->line = 0;
    reader->stream = stream;
    reader->broken = reader->owns_stream = reader->after_cr = false;
    reader->encoding = TEXT_UNSEEN;
    reader->bytes_read = 0;
}

static bool fail_too_large(const char *name, Error *err)
{
    return fail(err, "%s: more than %zu MiB, the limit for a text file; is this the right file?", text_show(name).text,
                TEXT_MAX_FILE_BYTES / MIB);
}

bool text_open(TextReader *reader, const char *path, Error *err)
{
    text_attach(reader, nullptr, path);
    struct stat status;
    if (stat(path, &status) == 0 && (size_t)status.st_size > TEXT_MAX_FILE_BYTES) return fail_too_large(path, err);
    reader->stream = fopen(path, "rbe");
    if (!reader->stream) {
        const char *cause = strerror(errno);
        return fail(err, "%s: cannot open: %s", text_show(path).text, cause);
    }
    reader->owns_stream = true;
    return true;
}

void text_close(TextReader *reader)
{
    if (reader->owns_stream) fclose(reader->stream);
    reader->owns_stream = false;
}

static int next_byte(TextReader *reader)
{
    reader->bytes_read++;
    return getc_unlocked(reader->stream);
}

static int next_utf16_unit(TextReader *reader)
{
    int first = next_byte(reader);
    if (first == EOF) return EOF;
    int second = next_byte(reader);
    if (second == EOF) return MALFORMED;
    return reader->encoding == TEXT_UTF16_LE ? second << 8 | first : first << 8 | second;
}

static int next_utf16(TextReader *reader)
{
    int high = next_utf16_unit(reader);
    if (high < 0xd800 || high > 0xdfff) return high;
    int low = high < 0xdc00 ? next_utf16_unit(reader) : MALFORMED;
    return low >= 0xdc00 && low <= 0xdfff ? 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00) : MALFORMED;
}

// A byte, or a code point of UTF-16. Bytes pass unchecked because a file's name need not be valid UTF-8.
static int next_character(TextReader *reader)
{
    if (reader->encoding == TEXT_BYTES) return next_byte(reader);
    if (reader->encoding != TEXT_UNSEEN) return next_utf16(reader);
    reader->encoding = TEXT_BYTES;
    int first = next_byte(reader);
    if (first != 0xff && first != 0xfe) return first;
    int second = getc_unlocked(reader->stream);
    if (second != (first ^ 1)) {
        ungetc(second, reader->stream);
        return first;
    }
    reader->encoding = first == 0xff ? TEXT_UTF16_LE : TEXT_UTF16_BE;
    return next_utf16(reader);
}

static int put_character(TextEncoding encoding, int c, char *out)
{
    if (c < 0x80 || encoding == TEXT_BYTES) {
        *out = (char)c;
        return 1;
    }
    int length = c < 0x800 ? 2 : c < 0x10000 ? 3 : 4;
    for (int i = length - 1; i > 0; i--, c >>= 6) out[i] = (char)(0x80 | (c & 0x3f));
    out[0] = (char)(0xff00 >> length | c);
    return length;
}

static bool give_up(TextReader *reader, const char *cause, Error *err)
{
    reader->broken = true;
    return fail(err, "%s:%d: %s", text_show(reader->name).text, reader->line + 1, cause);
}

// Fills the buffer with one line. False at the end and after a fault.
static bool read_line(TextReader *reader, Error *err)
{
    int c = next_character(reader), length = 0;
    if (reader->after_cr && c == '\n') c = next_character(reader);
    for (; c != '\n' && c != '\r' && c != EOF; c = next_character(reader)) {
        if (c == MALFORMED) return give_up(reader, "damaged UTF-16; save the file as UTF-8", err);
        if (c == 0)
            return give_up(reader, "a NUL byte: not text, or UTF-16 without a byte order mark; save it as UTF-8", err);
        length += put_character(reader->encoding, c, reader->buffer + length);
        if (length > TEXT_MAX_LINE_BYTES) return give_up(reader, "the line is longer than the limit of 256 KiB", err);
    }
    if (c == EOF && ferror(reader->stream)) return give_up(reader, strerror(errno), err);
    if (c == EOF && length > 0 && reader->buffer[length - 1] == DOS_END) length--;
    if (c == EOF && length == 0) return false;
    if (reader->bytes_read > TEXT_MAX_FILE_BYTES + 1) {
        reader->broken = true;
        return fail_too_large(reader->name, err);
    }
    reader->buffer[length] = 0;
    reader->after_cr = c == '\r';
    reader->line++;
    return true;
}

char *text_next(TextReader *reader, Error *err)
{
    while (!reader->broken && read_line(reader, err)) {
        // Files that were joined with `cat` have marks on later lines too.
        char *line = reader->buffer;
        while (strncmp(line, UTF8_MARK, strlen(UTF8_MARK)) == 0) line += strlen(UTF8_MARK);
        line = text_trim(line);
        if (*line) return line;
    }
    return nullptr;
}

bool text_is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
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

// By way of a double, so that a number too small for a float is 0 and not a fault.
bool text_float(const char *text, float *value)
{
    double number;
    if (!text_double(text, &number) || fabs(number) > FLT_MAX) return false;
    *value = (float)number;
    return true;
}

// The length of the well-formed UTF-8 sequence of two or more bytes at `text`, else 0.
static int decode_utf8(const unsigned char *text, int *code)
{
    static const int smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0xc0 || text[0] > 0xf4) return 0;
    int length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    *code = text[0] & 0x7f >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    return *code >= smallest[length] && *code <= 0x10ffff ? length : 0;
}

int text_character_bytes(const char *text)
{
    int code = 0, length = (unsigned char)*text < 0x80 ? 1 : decode_utf8((const unsigned char *)text, &code);
    return code >= 0xd800 && code <= 0xdfff ? 0 : length;
}

char *text_plain_spaces(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        int code = 0, length = decode_utf8((const unsigned char *)from, &code);
        bool space =
            length > 0 && (code == 0xa0 || (code >= 0x2000 && code <= 0x200b) || code == 0x202f || code == 0x3000);
        *to++ = space ? ' ' : *from;
        from += space ? length : 1;
    }
    *to = 0;
    return text;
}

// Controls, odd spaces, direction marks, and the dashes that pass for a minus.
static bool is_deceptive(int code)
{
    static const int ranges[][2] = {{0x80, 0xa0},     {0xad, 0xad},     {0x2000, 0x2015},
                                    {0x2028, 0x202f}, {0x205f, 0x206f}, {0x2212, 0x2212},
                                    {0x3000, 0x3000}, {0xd800, 0xdfff}, {0xfeff, 0xfeff}};
    for (const int *range : ranges)
        if (code >= range[0] && code <= range[1]) return true;
    return false;
}

// Writes the character at `text` into `out` and returns how many bytes of `text` that was.
static int show_character(const char *text, char *out, size_t size)
{
    int code = 0, length = decode_utf8((const unsigned char *)text, &code);
    if (length > 0 && is_deceptive(code))
        snprintf(out, size, "\\u%04x", code);
    else if (length > 0 || (*text >= ' ' && *text <= '~'))
        snprintf(out, size, "%.*s", max_int(length, 1), text);
    else if (const char *control = strchr("\tt\nn\rr", *text))
        snprintf(out, size, "\\%c", control[1]);
    else
        snprintf(out, size, "\\x%02x", (unsigned char)*text);
    return max_int(length, 1);
}

ShownText text_show(const char *text)
{
    ShownText shown = {};
    size_t used = 0;
    while (*text && used + sizeof "\\u0000..." <= sizeof shown.text) {
        text += show_character(text, shown.text + used, sizeof shown.text - used);
        used += strlen(shown.text + used);
    }
    if (*text) snprintf(shown.text + used, sizeof shown.text - used, "...");
    return shown;
}

static bool same_letter(char a, char b)
{
    return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

// Insertions, deletions, replacements and swaps of neighbours count 1 each; case counts nothing.
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int d[MAX_WORD + 1][MAX_WORD + 1];
    for (int i = 0; i <= a_length; i++) d[i][0] = i;
    for (int j = 0; j <= b_length; j++) d[0][j] = j;
    for (int i = 1; i <= a_length; i++) {
        for (int j = 1; j <= b_length; j++) {
            int replaced = d[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            d[i][j] = std::min({replaced, d[i - 1][j] + 1, d[i][j - 1] + 1});
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                d[i][j] = min_int(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[a_length][b_length];
}

const char *text_nearest(const char *word, const char *const *candidates, int count)
{
    int length = (int)strnlen(word, MAX_WORD);
    int best = max_int(1, length / 3) + 1;
    const char *nearest = nullptr;
    for (int i = 0; i < count; i++) {
        int distance = edit_distance(word, length, candidates[i], (int)strnlen(candidates[i], MAX_WORD));
        bool shortened = length >= 3 && strncmp(word, candidates[i], length) == 0;
        if (shortened) distance = min_int(distance, 1);
        if (distance >= best) continue;
        best = distance;
        nearest = candidates[i];
    }
    return nearest;
}
