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
    reader->from_utf16 = nullptr;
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
    if (reader->from_utf16) iconv_close(reader->from_utf16);
    reader->owns_stream = false;
    reader->from_utf16 = nullptr;
}

static int next_byte(TextReader *reader)
{
    reader->bytes_read++;
    return getc_unlocked(reader->stream);
}

// Takes a byte order mark of UTF-16, if the text starts with one. Otherwise returns the first byte.
static int start_reading(TextReader *reader)
{
    int first = next_byte(reader);
    if (first != 0xff && first != 0xfe) return first;
    int second = getc_unlocked(reader->stream);
    if (second != (first ^ 1)) {
        ungetc(second, reader->stream);
        return first;
    }
    iconv_t converter = iconv_open("UTF-8", first == 0xff ? "UTF-16LE" : "UTF-16BE");
    if (converter == (iconv_t)-1) return MALFORMED;
    reader->from_utf16 = converter;
    return 0;
}

// Writes one character of UTF-16 as UTF-8, taking no byte more than that needs. Returns the length, EOF or MALFORMED.
static int convert_character(TextReader *reader, char *out)
{
    char bytes[4];
    for (size_t count = 1; count <= sizeof bytes; count++) {
        int byte = next_byte(reader);
        if (byte == EOF) return count == 1 ? EOF : MALFORMED;
        bytes[count - 1] = (char)byte;
        char *from = bytes, *to = out;
        size_t left = count, capacity = 4;
        if (iconv(reader->from_utf16, &from, &left, &to, &capacity) == 0) return (int)(to - out);
    }
    return MALFORMED;
}

// The same for any text. Its bytes pass unchecked because a file's name need not be valid UTF-8.
static int next_character(TextReader *reader, char *out)
{
    if (reader->from_utf16) return convert_character(reader, out);
    int byte = reader->bytes_read ? next_byte(reader) : start_reading(reader);
    if (reader->from_utf16) return convert_character(reader, out);
    *out = (char)byte;
    return byte < 0 ? byte : 1;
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

// Fills the buffer with one line. False at the end and after an error.
static bool read_line(TextReader *reader, Error *err)
{
    char *next = reader->buffer;
    int bytes = next_character(reader, next);
    if (reader->after_cr && bytes == 1 && *next == '\n') bytes = next_character(reader, next);
    for (; bytes > 0 && *next != '\n' && *next != '\r'; bytes = next_character(reader, next)) {
        if (*next == 0) return give_up(reader, cause_of_nul(reader->name), err);
        next += bytes;
        if (next - reader->buffer > TEXT_MAX_LINE_BYTES)
            return give_up(reader, "the line is longer than the limit of 256 KiB", err);
    }
    if (bytes < 0 && ferror(reader->stream)) return give_up(reader, strerror(errno), err);
    if (bytes == MALFORMED) return give_up(reader, "damaged UTF-16; save the file as UTF-8", err);
    if (bytes == EOF && next > reader->buffer && next[-1] == DOS_END) next--;
    if (bytes == EOF && next == reader->buffer) return false;
    if (reader->bytes_read > TEXT_MAX_FILE_BYTES + 1) {
        reader->broken = true;
        return fail_too_large(reader->name, err);
    }
    reader->after_cr = bytes == 1 && *next == '\r';
    *next = 0;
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
