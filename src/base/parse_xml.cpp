// XML, through expat, and through iconv in the encodings that expat lacks.
#include <ctype.h>
#include <expat.h>

#include "base/document.h"
#include "base/path.h"
#include "base/transcode.h"

// The successors of the functions that tell the line and the column are in the newest expat only.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct XmlReader {
    Document *document;
    XML_Parser parser;
    int blank_lines;    // before the text that expat sees
    char encoding[64];  // the declared one, once expat has turned it down
    bool stopped;
    size_t length;
    char text[4096];  // since the last tag; no reader looks at a longer one
};

static int current_line(const XmlReader *r)
{
    return r->blank_lines + (int)XML_GetCurrentLineNumber(r->parser);
}

static void go_on_if(XmlReader *r, bool ok)
{
    r->length = 0;
    r->stopped = !ok;
    if (!ok) XML_StopParser(r->parser, XML_FALSE);
}

static void on_start(void *reader, const char *name, const char **attributes)
{
    XmlReader *r = (XmlReader *)reader;
    Document *d = r->document;
    int line = current_line(r);
    document_key(d, name, strlen(name));
    bool ok = document_open(d, line, true);
    for (; ok && *attributes; attributes += 2) {
        char key[DOCUMENT_MAX_KEY + 1] = "@";
        strncat(key, attributes[0], sizeof key - 2);
        document_key(d, key, strlen(key));
        ok = document_open(d, line, false) && document_close(d, attributes[1]);
    }
    go_on_if(r, ok);
}

// Expat still ends an empty element after it has been stopped at its start.
static void on_end(void *reader, const char *)
{
    XmlReader *r = (XmlReader *)reader;
    while (r->length > 0 && strchr(" \t\n", r->text[r->length - 1])) r->length--;
    r->text[r->length] = 0;
    if (!r->stopped) go_on_if(r, document_close(r->document, r->text + strspn(r->text, " \t\n")));
}

static void on_text(void *reader, const char *text, int length)
{
    XmlReader *r = (XmlReader *)reader;
    for (int i = 0; i < length && r->length + 1 < sizeof r->text; i++) r->text[r->length++] = text[i];
}

static int on_unknown_encoding(void *reader, const char *name, XML_Encoding *)
{
    XmlReader *r = (XmlReader *)reader;
    snprintf(r->encoding, sizeof r->encoding, "%s", name);
    return XML_STATUS_ERROR;
}

static bool stopped_at_foreign_byte(const XmlReader *r)
{
    int offset, size;
    const char *input = XML_GetInputContext(r->parser, &offset, &size);
    return input && offset < size && (unsigned char)input[offset] >= 0x80;
}

static bool report(const XmlReader *r, XML_Error code, bool invalid_bytes)
{
    const Document *d = r->document;
    auto damaged = [=](const char *cause) {
        return document_damaged(d, "XML", current_line(r), XML_GetCurrentColumnNumber(r->parser) + 1, cause);
    };
    if (invalid_bytes || (code == XML_ERROR_INVALID_TOKEN && stopped_at_foreign_byte(r)))
        return damaged("these bytes are not in the file's encoding; save it as UTF-8, or name the right one in its "
                       "first line, as in <?xml version=\"1.0\" encoding=\"windows-1252\"?>");
    char cause[256];
    switch (code) {
    case XML_ERROR_NO_MEMORY: return document_out_of_memory(d);
    case XML_ERROR_NO_ELEMENTS: return damaged(d->depth ? DOCUMENT_IS_CUT_SHORT : DOCUMENT_IS_EMPTY);
    case XML_ERROR_UNCLOSED_TOKEN:
    case XML_ERROR_PARTIAL_CHAR:
    case XML_ERROR_UNCLOSED_CDATA_SECTION: return damaged(DOCUMENT_IS_CUT_SHORT);
    case XML_ERROR_TAG_MISMATCH:
        snprintf(cause, sizeof cause, "<%s> of line %d is still open; close it first", path_name(d->path),
                 document_line(d));
        return damaged(cause);
    case XML_ERROR_INVALID_TOKEN:
    case XML_ERROR_UNDEFINED_ENTITY:
        return damaged("this character cannot stand here; in text, write & as &amp; and < as &lt;");
    case XML_ERROR_JUNK_AFTER_DOC_ELEMENT: return damaged("more follows the last closing tag; delete it");
    case XML_ERROR_SYNTAX: return damaged("this is not XML, which begins with a tag");
    case XML_ERROR_XML_DECL:
    case XML_ERROR_MISPLACED_XML_PI:
        return damaged("a declaration comes first, and reads like <?xml version=\"1.0\" encoding=\"UTF-8\"?>");
    default: return damaged(XML_ErrorString(code));
    }
}

// Returns XML_ERROR_UNKNOWN_ENCODING or _INCORRECT_ENCODING without a message, and before any node.
static XML_Error parse_text(XmlReader *r, FILE *text, const char *encoding)
{
    if (!(r->parser = XML_ParserCreate(encoding))) {
        document_out_of_memory(r->document);
        return XML_ERROR_NO_MEMORY;
    }
    XML_SetUserData(r->parser, r);
    XML_SetElementHandler(r->parser, on_start, on_end);
    XML_SetCharacterDataHandler(r->parser, on_text);
    XML_SetUnknownEncodingHandler(r->parser, on_unknown_encoding, r);
    char piece[65536];
    size_t size;
    do size = fread(piece, 1, sizeof piece, text);
    while (XML_Parse(r->parser, piece, (int)size, size == 0) == XML_STATUS_OK && size > 0);
    XML_Error code = XML_GetErrorCode(r->parser);
    bool mislabelled = !encoding && (code == XML_ERROR_UNKNOWN_ENCODING || code == XML_ERROR_INCORRECT_ENCODING);
    if (code != XML_ERROR_NONE && !r->stopped && !mislabelled) report(r, code, size == 0 && ferror(text));
    XML_ParserFree(r->parser);
    return code;
}

// Templates often leave some before the declaration, where XML allows none.
static int skip_blanks(FILE *stream)
{
    int lines = 0, c;
    while (isspace(c = getc(stream))) lines += c == '\n';
    ungetc(c, stream);
    return lines;
}

bool parse_xml(Document *d, FILE *stream)
{
    XmlReader r = {};
    r.document = d;
    r.blank_lines = skip_blanks(stream);
    long start = ftell(stream);
    XML_Error code = parse_text(&r, stream, nullptr);
    if (code != XML_ERROR_UNKNOWN_ENCODING && code != XML_ERROR_INCORRECT_ENCODING) return code == XML_ERROR_NONE;

    // .NET declares UTF-16 in text that is then saved as UTF-8. Told "UTF-8", expat still heeds a byte order mark.
    fseek(stream, start, SEEK_SET);
    FILE *text = *r.encoding ? utf8_stream_open(stream, r.encoding) : stream;
    if (!text) return document_foreign_encoding(d, r.encoding);
    code = parse_text(&r, text, "UTF-8");
    if (text != stream) fclose(text);
    return code == XML_ERROR_NONE;
}
