#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_line(Error *err, ErrorKind kind, const char *line, int errors)
{
    if (err->kind == ERROR_INPUT) err->kind = kind;
    size_t used = strlen(err->message);
    if (used == 0)
        snprintf(err->message, sizeof err->message, "%s", line);
    else if (!err->omitted && used + 1 + strlen(line) < sizeof err->message)
        strcpy(stpcpy(err->message + used, "\n"), line);
    else
        err->omitted += errors;
    err->count += errors;
}

static void append_formatted(Error *err, ErrorKind kind, const char *format, va_list args)
{
    char line[sizeof err->message];
    vsnprintf(line, sizeof line, format, args);
    append_line(err, kind, line, 1);
}

bool fail(Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_formatted(err, ERROR_INPUT, format, args);
    va_end(args);
    return false;
}

bool fail_as(Error *err, ErrorKind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    append_formatted(err, kind, format, args);
    va_end(args);
    return false;
}

bool fail_with(Error *err, const Error *from)
{
    if (!failed(from)) return false;
    append_line(err, from->kind, from->message, from->count - from->omitted);
    err->count += from->omitted;
    err->omitted += from->omitted;
    return false;
}

// A line that begins with a blank belongs to the error above it.
void error_log(const Error *err, const char *prefix)
{
    for (const char *start = err->message, *end; *start; start = end + (*end != 0)) {
        end = strchrnul(start, '\n');
        while (*end && end[1] == ' ') end = strchrnul(end + 1, '\n');
        log_line(LOG_ERROR, "%s%.*s", prefix, (int)(end - start), start);
    }
    if (err->omitted) log_line(LOG_ERROR, "and %d more, not shown", err->omitted);
}
