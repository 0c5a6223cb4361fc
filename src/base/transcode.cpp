#include "base/transcode.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <strings.h>

constexpr size_t MAX_CHARACTER_BYTES = 16;

struct Transcoder {
    FILE *source;
    iconv_t converter;
    bool invalid;
};

// Names that Python writes and iconv lacks, and those under which Windows writes a larger set of characters.
static const char *iconv_name(const char *encoding)
{
    static const struct {
        const char *declared, *known;
    } ALIASES[] = {{"utf_8", "UTF-8"},     {"utf-8-sig", "UTF-8"},      {"latin-1", "ISO-8859-1"},
                   {"gb2312", "GBK"},      {"latin_1", "ISO-8859-1"},   {"shift_jis", "CP932"},
                   {"shift-jis", "CP932"}, {"ks_c_5601-1987", "CP949"}, {"euc-kr", "CP949"}};
    for (const auto &alias : ALIASES)
        if (strcasecmp(encoding, alias.declared) == 0) return alias.known;
    return encoding;
}

// iconv gets byte after byte, until it has a whole character.
static ssize_t read_converted(void *transcoder, char *text, size_t capacity)
{
    Transcoder *t = (Transcoder *)transcoder;
    char bytes[MAX_CHARACTER_BYTES], *out = text;
    size_t pending = 0;
    for (int byte; !t->invalid && capacity >= MAX_CHARACTER_BYTES && (byte = getc_unlocked(t->source)) != EOF;) {
        char *in = bytes;
        bytes[pending++] = (char)byte;
        iconv(t->converter, &in, &pending, &out, &capacity);
        t->invalid = pending > 0 && (errno == EILSEQ || pending == sizeof bytes);
        if (out > text && (out[-1] == '\n' || out[-1] == '\r')) break;
    }
    t->invalid |= pending > 0;
    if (t->invalid) errno = EILSEQ;
    return out == text && (t->invalid || ferror(t->source)) ? -1 : out - text;
}

static int close_transcoder(void *transcoder)
{
    iconv_close(((Transcoder *)transcoder)->converter);
    free(transcoder);
    return 0;
}

FILE *utf8_stream_open(FILE *source, const char *encoding)
{
    Transcoder *t = (Transcoder *)malloc(sizeof *t);
    if (t) *t = {source, iconv_open("UTF-8", iconv_name(encoding)), false};
    if (t && t->converter != (iconv_t)-1)
        return fopencookie(t, "r", {read_converted, nullptr, nullptr, close_transcoder});
    free(t);
    return nullptr;
}
