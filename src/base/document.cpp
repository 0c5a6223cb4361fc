#include "base/document.h"

#include <errno.h>

#include <algorithm>

#include "base/file.h"

bool document_read(DocumentParser parse, const char *file, NodeSink sink, void *context, Error *err)
{
    ShownText shown = text_show(file);
    FILE *stream = fopen(file, "rb");
    if (!stream) return file_fail(file, "open", errno, err);
    Document d = {shown.text, err, sink, context, "", {}, 0, "", false, false};
    bool ok = parse(&d, stream);
    if (ferror(stream)) ok = fail_as(err, ERROR_IO, "%s: reading failed", shown.text);
    fclose(stream);
    return ok;
}

// No reader looks for a key that long, so it may be cut.
void document_key(Document *d, const char *key, size_t length)
{
    length = std::min<size_t>(length, DOCUMENT_MAX_KEY);
    memcpy(d->key, key, length);
    d->key[length] = 0;
    d->has_key = true;
}

bool document_open(Document *d, int line, bool is_map)
{
    if (d->depth == DOCUMENT_MAX_DEPTH)
        return fail_at(d->err, d->file, line, "nested deeper than the limit of %d levels", DOCUMENT_MAX_DEPTH);
    int length = (int)strlen(d->path);
    const char *key = d->has_key ? d->key : d->depth > 0 ? "*" : "";
    d->open[d->depth++] = {length, line, is_map};
    if (length > 0) d->path[length++] = '/';
    memcpy(d->path + length, key, strlen(key) + 1);
    d->has_key = false;
    return true;
}

bool document_close(Document *d, const char *text)
{
    bool ok = d->sink(d->context, d, text);
    d->path[d->open[--d->depth].parent_length] = 0;
    return ok;
}

bool document_number(const Document *d, const char *text, double *number)
{
    return text_double(text, number) ||
           DOCUMENT_FAIL(d, "%s holds \"%s\", which is not a number", text_show(d->path).text, text_show(text).text);
}

bool document_is_true(const char *text)
{
    double number = 0;
    return text_double(text, &number) ? number != 0 : strcasecmp(text, "true") == 0;
}

bool document_damaged(const Document *d, const char *syntax, size_t line, size_t column, const char *cause)
{
    return fail(d->err, "%s:%zu: damaged %s at column %zu: %s", d->file, line, syntax, column, cause);
}

bool document_foreign_encoding(const Document *d, const char *encoding)
{
    return fail(d->err, "%s:1: this system does not know its encoding, \"%s\"; save it as UTF-8, and declare that",
                d->file, text_show(encoding).text);
}

bool document_out_of_memory(const Document *d)
{
    return fail_as(d->err, ERROR_MEMORY, "%s: out of host memory", d->file);
}
