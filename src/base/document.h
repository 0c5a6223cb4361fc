// YAML, XML and JSON files, each read by a packaged parser, as one kind of stream: nodes that are known by their paths.
// No tree is built, so a file may be of any size.
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/text.h"

constexpr int DOCUMENT_MAX_DEPTH = 64, DOCUMENT_MAX_KEY = 63;

struct Document;

// Called at the end of each node, so children come first. `text` is a scalar, or what an XML element holds after its
// last child; it is null for a list, a map or a null. After recording an error it returns false, which ends the
// reading.
typedef bool (*NodeSink)(void *context, const Document *document, const char *text);

struct Document {
    const char *file;
    Error *err;
    NodeSink sink;
    void *context;

    // Of the current node: "annotation/size/width", or "images/*/id", where * is any item of a list. An attribute is a
    // child, as in "annotations/image/@name". The outermost node of YAML and JSON has an empty path.
    char path[DOCUMENT_MAX_DEPTH * (DOCUMENT_MAX_KEY + 1) + 1];
    struct OpenNode {
        int parent_length;  // of the path
        int line;
        bool is_map;
    } open[DOCUMENT_MAX_DEPTH];
    int depth;
    char key[DOCUMENT_MAX_KEY + 1];  // of the next node
    bool has_key;
    bool quoted;  // the current scalar of JSON is a string
};

typedef bool (*DocumentParser)(Document *d, FILE *stream);
bool parse_yaml(Document *d, FILE *stream);
bool parse_xml(Document *d, FILE *stream);
bool parse_json(Document *d, FILE *stream);

bool document_read(DocumentParser parse, const char *file, NodeSink sink, void *context, Error *err);

inline bool document_at(const Document *d, const char *path)
{
    return strcmp(d->path, path) == 0;
}

// The rest of the path if it starts with `prefix`, else null.
inline const char *document_below(const Document *d, const char *prefix)
{
    return strncmp(d->path, prefix, strlen(prefix)) == 0 ? d->path + strlen(prefix) : nullptr;
}

// Where the current node starts.
inline int document_line(const Document *d)
{
    return d->open[d->depth - 1].line;
}

// Records an error at that line, and returns false.
#define DOCUMENT_FAIL(d, ...) fail_at((d)->err, (d)->file, document_line(d), __VA_ARGS__)

// Fails unless `text`, which the current node holds, is a finite number.
bool document_number(const Document *d, const char *text, double *number);

bool document_is_true(const char *text);

// ---------------------------------------------------------------- for the parsers

constexpr char DOCUMENT_IS_EMPTY[] = "the file is empty; export or copy it again";
constexpr char DOCUMENT_IS_CUT_SHORT[] = "the file ends too early; export or copy it again";

void document_key(Document *d, const char *key, size_t length);
bool document_open(Document *d, int line, bool is_map);
bool document_close(Document *d, const char *text);

// These record an error and return false.
bool document_damaged(const Document *d, const char *syntax, size_t line, size_t column, const char *cause);
bool document_foreign_encoding(const Document *d, const char *encoding);
bool document_out_of_memory(const Document *d);
