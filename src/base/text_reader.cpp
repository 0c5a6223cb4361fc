// From the bytes of a file, in any of its encodings, to lines.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

constexpr int MALFORMED = EOF - 1;
constexpr char UTF8_MARK[] = "\xef\xbb\xbf";
constexpr char DOS_END = 0x1a;  // `copy a+b c` on Windows appends it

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

static const char *cause_of_nul(const char *name)
{
    if (path_has_extension(name, {".weights", ".backup"}) || strstr(path_name(name), ".conv."))
        return "these are weights, where a text file is expected; check the order of the arguments";
    return "a NUL byte: not text, or UTF-16 without a byte order mark; save it as UTF-8";
}

// Fills the buffer with one line. False at the end and after a fault.
static bool read_line(TextReader *reader, Error *err)
{
    int c = next_character(reader), length = 0;
    if (reader->after_cr && c == '\n') c = next_character(reader);
    for (; c != '\n' && c != '\r' && c != EOF; c = next_character(reader)) {
        if (c == MALFORMED) return give_up(reader, "damaged UTF-16; save the file as UTF-8", err);
        if (c == 0) return give_up(reader, cause_of_nul(reader->name), err);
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
