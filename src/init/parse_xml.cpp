// XML, through expat. Attributes are passed over.
#include <expat.h>

#include "init/document.h"

// The successors of the functions that tell the line and the column are in the newest expat only.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

struct XmlReader {
    Document *document;
    XML_Parser parser;
    bool stopped;
    size_t length;
    char text[4096];  // since the last tag; no reader looks at a longer one
};

static void go_on_if(XmlReader *r, bool ok)
{
    r->length = 0;
    r->stopped = !ok;
    if (!ok) XML_StopParser(r->parser, XML_FALSE);
}

static void on_start(void *reader, const char *name, const char **)
{
    XmlReader *r = (XmlReader *)reader;
    document_key(r->document, name, strlen(name));
    go_on_if(r, document_open(r->document, (int)XML_GetCurrentLineNumber(r->parser), true));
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

static bool report(const XmlReader *r)
{
    XML_Error code = XML_GetErrorCode(r->parser);
    if (code == XML_ERROR_UNKNOWN_ENCODING) return document_foreign_encoding(r->document);
    return document_damaged(r->document, "XML", XML_GetCurrentLineNumber(r->parser),
                            XML_GetCurrentColumnNumber(r->parser) + 1, XML_ErrorString(code));
}

bool parse_xml(Document *d, FILE *stream)
{
    XmlReader r = {d, XML_ParserCreate(nullptr), false, 0, ""};
    if (!r.parser) return document_out_of_memory(d);
    XML_SetUserData(r.parser, &r);
    XML_SetElementHandler(r.parser, on_start, on_end);
    XML_SetCharacterDataHandler(r.parser, on_text);
    bool ok = true;
    for (bool last = false; ok && !last;) {
        char piece[16384];
        size_t size = fread(piece, 1, sizeof piece, stream);
        last = size < sizeof piece;
        ok = XML_Parse(r.parser, piece, (int)size, last) == XML_STATUS_OK;
    }
    if (!ok && !r.stopped) report(&r);
    XML_ParserFree(r.parser);
    return ok;
}
