#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_line(Error *err, const char *line, int faults)
{
    size_t used = strlen(err->message);
    if (used == 0)
        snprintf(err->message, sizeof err->message, "%s", line);
    else if (!err->omitted && used + 1 + strlen(line) < sizeof err->message)
        strcpy(stpcpy(err->message + used, "\n"), line);
    else
        err->omitted += faults;
    err->count += faults;
}

bool fail(Error *err, const char *format, ...)
{
    char line[sizeof err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    append_line(err, line, 1);
    return false;
}

bool fail_with(Error *err, const Error *from)
{
    if (!failed(from)) return false;
    append_line(err, from->message, from->count - from->omitted);
    err->count += from->omitted;
    err->omitted += from->omitted;
    return false;
}

static void print_line(const char *prefix, const char *format, va_list args)
{
    flockfile(stderr);
    fputs(prefix, stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line("warning: ", format, args);
    va_end(args);
}

void note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line("", format, args);
    va_end(args);
}
