// From the bytes of a file, in any of its encodings, to lines.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/transcode.h"

constexpr char UTF8_MARK[] = "\xef\xbb\xbf";
constexpr char DOS_END = 0x1a;  // `copy a+b c` on Windows appends it

void text_attach(TextReader *reader, FILE *stream, const char *name)
{
    reader->name = name;
    reader->line = 0;
    reader->source = reader->stream = stream;
    reader->broken = reader->owns_source = reader->after_cr = false;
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
    reader->source = reader->stream = fopen(path, "rbe");
    reader->owns_source = reader->source != nullptr;
    return reader->source || file_fail(path, "open", errno, err);
}

void text_close(TextReader *reader)
{
    if (reader->stream != reader->source) fclose(reader->stream);
    if (reader->owns_source) fclose(reader->source);
    reader->source = reader->stream = nullptr;
    reader->owns_source = false;
}

// A byte order mark at the start announces UTF-16. Other bytes pass unchecked, as a file's name need not be UTF-8.
static int next_byte(TextReader *reader)
{
    int byte = getc_unlocked(reader->stream);
    if (reader->bytes_read++ > 0 || (byte != 0xff && byte != 0xfe)) return byte;
    int second = getc_unlocked(reader->source);
    FILE *utf8 =
        second == (byte ^ 1) ? utf8_stream_open(reader->source, byte == 0xff ? "UTF-16LE" : "UTF-16BE") : nullptr;
    if (utf8) return getc_unlocked(reader->stream = utf8);
    ungetc(second, reader->source);
    return byte;
}

static bool give_up(TextReader *reader, const char *cause, Error *err)
{
    reader->broken = true;
    return fail_at(err, reader->name, reader->line + 1, "%s", cause);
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
    int byte = next_byte(reader);
    if (reader->after_cr && byte == '\n') byte = next_byte(reader);
    for (; byte != EOF && byte != '\n' && byte != '\r'; byte = next_byte(reader)) {
        if (byte == 0) return give_up(reader, cause_of_nul(reader->name), err);
        *next++ = (char)byte;
        if (next - reader->buffer > TEXT_MAX_LINE_BYTES)
            return give_up(reader, "the line is longer than the limit of 256 KiB", err);
    }
    if (byte == EOF && ferror(reader->stream))
        return give_up(reader, errno == EILSEQ ? "damaged UTF-16; save the file as UTF-8" : strerror(errno), err);
    if (byte == EOF && next > reader->buffer && next[-1] == DOS_END) next--;
    if (byte == EOF && next == reader->buffer) return false;
    if (reader->bytes_read > TEXT_MAX_FILE_BYTES + 1) {
        reader->broken = true;
        return fail_too_large(reader->name, err);
    }
    reader->after_cr = byte == '\r';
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
