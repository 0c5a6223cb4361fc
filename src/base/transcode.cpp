#include "base/transcode.h"

#include <string.h>
#include <strings.h>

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

bool transcoder_open(Transcoder *t, FILE *stream, const char *encoding)
{
    *t = {};
    t->stream = stream;
    if (!encoding) return true;
    t->converter = iconv_open("UTF-8", iconv_name(encoding));
    return t->converts = t->converter != (iconv_t)-1;
}

void transcoder_close(Transcoder *t)
{
    if (t->converts) iconv_close(t->converter);
}

size_t transcoder_read(Transcoder *t, char *text, size_t capacity)
{
    if (!t->converts) return fread(text, 1, capacity, t->stream);
    char *out = text;
    while (out == text && !t->invalid) {
        t->pending += fread(t->input + t->pending, 1, sizeof t->input - t->pending, t->stream);
        if (t->pending == 0) break;
        char *in = t->input;
        iconv(t->converter, &in, &t->pending, &out, &capacity);
        t->invalid = in == t->input;
        memmove(t->input, in, t->pending);
    }
    return out - text;
}
