// JSON, through RapidJSON's streaming reader, with all that Python's json module writes beyond the standard.
#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>

#include "base/document.h"
#include "base/transcode.h"

// RapidJSON's input. It counts lines, and takes care of the escapes that RapidJSON refuses.
struct JsonInput {
    typedef char Ch;
    FILE *text;
    char *at, *end;
    char *settled;  // backslashes before this have been dealt with
    size_t line, column;
    char buffer[32768];

    char Peek() const
    {
        return at < end ? *at : 0;
    }
    char Take();
    size_t Tell() const
    {
        return 0;
    }

    // RapidJSON wants these to exist, for parsing in place.
    static char *PutBegin()
    {
        return nullptr;
    }
    static void Put(char)
    {
    }
    static size_t PutEnd(char *)
    {
        return 0;
    }
};

constexpr int ESCAPE_BYTES = 6;  // of \uXXXX

// Keeps two escapes in view.
static void fill(JsonInput *in)
{
    size_t size = in->end - in->at;
    memmove(in->buffer, in->at, size);
    in->settled = in->buffer + std::max<ptrdiff_t>(in->settled - in->at, 0);
    size += fread(in->buffer + size, 1, sizeof in->buffer - size, in->text);
    in->at = in->buffer;
    in->end = in->buffer + size;
}

// 0 unless there is such an escape.
static unsigned escaped_code(const char *at, const char *end)
{
    unsigned code = 0;
    if (end - at >= ESCAPE_BYTES && at[0] == '\\' && at[1] == 'u') std::from_chars(at + 2, at + ESCAPE_BYTES, code, 16);
    return code;
}

// Python writes a byte of a file name that is not UTF-8 as \udc80 to \udcff. Any other half of a surrogate pair comes
// from text that was cut, and becomes U+FFFD.
static void settle_escape(JsonInput *in)
{
    unsigned code = escaped_code(in->at, in->end);
    in->settled = in->at + 2;
    if ((code & 0xf800) != 0xd800) return;
    if (code < 0xdc00 && (escaped_code(in->at + ESCAPE_BYTES, in->end) & 0xfc00) == 0xdc00) {
        in->settled = in->at + 2 * ESCAPE_BYTES;
    } else if ((code & 0xff80) == 0xdc80) {
        in->at += ESCAPE_BYTES - 1;
        in->column += ESCAPE_BYTES - 1;
        *in->at = (char)code;
    } else {
        std::copy_n("fffd", 4, in->at + 2);
    }
}

inline char JsonInput::Take()
{
    if (at == end) return 0;
    char taken = *at++;
    column++;
    if (taken == '\n') line++, column = 1;
    if (end - at < 2 * ESCAPE_BYTES) fill(this);
    if (Peek() == '\\' && at >= settled) settle_escape(this);
    return taken;
}

struct JsonHandler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonHandler> {
    Document *document;
    const JsonInput *input;

    bool scalar(const char *text, bool quoted) const
    {
        document->quoted = quoted;
        return document_open(document, (int)input->line, false) && document_close(document, text);
    }
    bool Null() const
    {
        return scalar(nullptr, false);
    }
    bool Bool(bool value) const
    {
        return scalar(value ? "1" : "0", false);
    }
    bool RawNumber(const char *text, size_t, bool) const
    {
        return scalar(text, false);
    }
    bool String(const char *text, size_t, bool) const
    {
        return scalar(text, true);
    }
    bool Key(const char *text, size_t length, bool) const
    {
        document_key(document, text, length);
        return true;
    }
    bool StartObject() const
    {
        return document_open(document, (int)input->line, true);
    }
    bool StartArray() const
    {
        return document_open(document, (int)input->line, false);
    }
    bool EndObject(size_t) const
    {
        return document_close(document, nullptr);
    }
    bool EndArray(size_t) const
    {
        return document_close(document, nullptr);
    }
};

static const char *explain(rapidjson::ParseErrorCode code, const JsonInput *in)
{
    using namespace rapidjson;
    char next = in->Peek();
    if (ferror(in->text) && !next) return "these bytes are not UTF-16, as the file began; save it as UTF-8";
    if (!next) return code == kParseErrorDocumentEmpty ? DOCUMENT_IS_EMPTY : DOCUMENT_IS_CUT_SHORT;
    if (code == kParseErrorDocumentRootNotSingular)
        return "more follows the end of the data; keep one JSON value a file";
    if (next == '\'') return "text needs double quotes; in Python, write the file with json.dump, not str";
    if (next == '/' || next == '#') return "JSON has no comments; delete this one";
    switch (code) {
    case kParseErrorObjectMissName:
        return next == '}' ? "a comma stands before the closing }; delete it" : "a key in double quotes is missing";
    case kParseErrorObjectMissColon: return "a colon is missing after the key";
    case kParseErrorObjectMissCommaOrCurlyBracket: return "a comma or a closing } is missing";
    case kParseErrorArrayMissCommaOrSquareBracket: return "a comma or a closing ] is missing";
    case kParseErrorStringUnicodeEscapeInvalidHex:
    case kParseErrorStringEscapeInvalid:
    case kParseErrorStringInvalidEncoding:
        return (unsigned char)next < ' ' ? "a closing quote is missing, or the text holds a raw line break or tab"
                                         : "a backslash stands alone, as in a Windows path; write \\\\ or /";
    case kParseErrorNumberTooBig: return "the number is too large";
    case kParseErrorNumberMissFraction:
    case kParseErrorNumberMissExponent: return "the number lacks its last digits";
    default:
        return next == ']' ? "a comma stands before the closing ]; delete it"
                           : "a value is missing; JSON has numbers, \"text\", true, false and null";
    }
}

bool parse_json(Document *d, FILE *stream)
{
    constexpr unsigned FLAGS = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;
    int first = ungetc(getc(stream), stream);
    bool utf16 = first == 0xfe || first == 0xff;  // the start of its byte order mark
    JsonInput in;
    if (!(in.text = utf16 ? utf8_stream_open(stream, "UTF-16") : stream)) return document_foreign_encoding(d, "UTF-16");
    in.at = in.end = in.settled = in.buffer;
    in.line = in.column = 1;
    fill(&in);
    if (in.end - in.at >= 3 && memcmp(in.at, "\xef\xbb\xbf", 3) == 0) in.at += 3;
    JsonHandler handler = {{}, d, &in};
    rapidjson::ParseErrorCode code = rapidjson::Reader().Parse<FLAGS>(in, handler).Code();
    if (code != rapidjson::kParseErrorNone && code != rapidjson::kParseErrorTermination)
        document_damaged(d, "JSON", in.line, in.column, explain(code, &in));
    if (utf16) fclose(in.text);
    return code == rapidjson::kParseErrorNone;
}
