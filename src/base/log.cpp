#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

constexpr size_t MAX_LINE_BYTES = 16384;  // room for the whole message of an Error, and more

// Threads and functions of every kind log, so these cannot be handed down to them.
static LogSink sink;
static LogLevel lowest_level;
static const char *rank_prefix = "";
static thread_local void (*own_reword)(char *, const void *);
static thread_local const void *reword_context;

void log_set_sink(LogSink new_sink)
{
    sink = new_sink;
}

void log_set_filter(LogLevel lowest, const char *prefix)
{
    lowest_level = lowest;
    rank_prefix = prefix;
}

void warnings_reword(void (*reword)(char *warning, const void *context), const void *context)
{
    own_reword = reword;
    reword_context = context;
}

static void write_line(LogLevel level, const char *format, va_list args)
{
    if (!sink.write || level < lowest_level) return;
    char text[MAX_LINE_BYTES];
    int used = snprintf(text, sizeof text, "%s", level == LOG_ERROR ? "" : rank_prefix);
    vsnprintf(text + used, sizeof text - used, format, args);
    if (level == LOG_WARNING && own_reword) own_reword(text, reword_context);
    sink.write(sink.context, level, text);
}

#define WRITE_LINE(level, format)                                                                                      \
    va_list args;                                                                                                      \
    va_start(args, format);                                                                                            \
    write_line(level, format, args);                                                                                   \
    va_end(args)

void log_line(LogLevel level, const char *format, ...)
{
    WRITE_LINE(level, format);
}

void warn(const char *format, ...)
{
    WRITE_LINE(LOG_WARNING, format);
}

void note(const char *format, ...)
{
    WRITE_LINE(LOG_NOTE, format);
}

void log_result(const char *format, ...)
{
    WRITE_LINE(LOG_RESULT, format);
}

void log_progress(const char *what, int done, int count)
{
    if (sink.progress && lowest_level <= LOG_NOTE) sink.progress(sink.context, what, done, count);
}
