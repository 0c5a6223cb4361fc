// JSON, through yajl. It counts no lines, so it is given at most one at a time.
#include <yajl/yajl_parse.h>

#include <algorithm>

#include "init/document.h"

struct JsonReader {
    Document *document;
    yajl_handle parser;
    size_t line, column;  // of the piece being parsed; the column counts bytes from 0
};

static int on_scalar(void *reader, const char *text, size_t length)
{
    JsonReader *r = (JsonReader *)reader;
    char copy[4096];  // no reader looks at a longer one
    length = std::min(length, sizeof copy - 1);
    std::copy_n(text, length, copy);
    copy[length] = 0;
    return document_open(r->document, (int)r->line, false) && document_close(r->document, text ? copy : nullptr);
}

static int on_key(void *reader, const unsigned char *key, size_t length)
{
    document_key(((JsonReader *)reader)->document, (const char *)key, length);
    return true;
}

static int on_open(void *reader, bool is_map)
{
    JsonReader *r = (JsonReader *)reader;
    return document_open(r->document, (int)r->line, is_map);
}

static int on_close(void *reader)
{
    return document_close(((JsonReader *)reader)->document, nullptr);
}

static yajl_callbacks callbacks()
{
    yajl_callbacks c = {};
    c.yajl_null = [](void *r) { return on_scalar(r, nullptr, 0); };
    c.yajl_boolean = [](void *r, int value) { return on_scalar(r, value ? "1" : "0", 1); };
    c.yajl_number = on_scalar;
    c.yajl_string = [](void *r, const unsigned char *text, size_t n) { return on_scalar(r, (const char *)text, n); };
    c.yajl_map_key = on_key;
    c.yajl_start_map = [](void *r) { return on_open(r, true); };
    c.yajl_start_array = [](void *r) { return on_open(r, false); };
    c.yajl_end_map = c.yajl_end_array = on_close;
    return c;
}

static bool check(const JsonReader *r, yajl_status status)
{
    if (status != yajl_status_error) return status == yajl_status_ok;
    char *cause = (char *)yajl_get_error(r->parser, false, nullptr, 0);
    if (!cause) return document_out_of_memory(r->document);
    cause[strcspn(cause, "\n")] = 0;
    document_damaged(r->document, "JSON", r->line, r->column + yajl_get_bytes_consumed(r->parser), cause);
    yajl_free_error(r->parser, (unsigned char *)cause);
    return false;
}

static bool feed(JsonReader *r, const unsigned char *begin, const unsigned char *end)
{
    while (begin < end) {
        const unsigned char *stop = std::find(begin, end - 1, '\n') + 1;
        if (!check(r, yajl_parse(r->parser, begin, stop - begin))) return false;
        r->line += stop[-1] == '\n';
        r->column = stop[-1] == '\n' ? 0 : r->column + (stop - begin);
        begin = stop;
    }
    return true;
}

bool parse_json(Document *d, FILE *stream)
{
    constexpr unsigned char BYTE_ORDER_MARK[] = {0xef, 0xbb, 0xbf};
    yajl_callbacks table = callbacks();
    JsonReader r = {d, nullptr, 1, 0};
    if (!(r.parser = yajl_alloc(&table, nullptr, &r))) return document_out_of_memory(d);
    unsigned char piece[65536];
    size_t size = fread(piece, 1, sizeof BYTE_ORDER_MARK, stream);
    bool marked = size == sizeof BYTE_ORDER_MARK && memcmp(piece, BYTE_ORDER_MARK, size) == 0;
    bool utf16 = size > 0 && piece[0] >= 0xfe;  // its byte order mark
    bool ok = utf16 ? document_foreign_encoding(d) : marked || feed(&r, piece, piece + size);
    while (ok && (size = fread(piece, 1, sizeof piece, stream)) > 0) ok = feed(&r, piece, piece + size);
    ok = ok && check(&r, yajl_complete_parse(r.parser));
    yajl_free(r.parser);
    return ok;
}
