#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void append_line(Error *err, const char *line, int errors)
{
    size_t used = strlen(err->message);
    if (used == 0)
        snprintf(err->message, sizeof err->message, "%s", line);
    else if (!err->omitted && used + 1 + strlen(line) < sizeof err->message)
        strcpy(stpcpy(err->message + used, "\n"), line);
    else
        err->omitted += errors;
    err->count += errors;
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

// There is one terminal, which any thread may write to. The lock of stderr guards this too.
static char status[160];

// A line that wrapped could not be replaced.
static void draw_status(const char *text, const char *end)
{
    winsize window = {};
    int capacity = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col - 1 : 79;
    printf("\r%.*s\x1b[K%s", capacity, text, end);
    fflush(stdout);
}

void status_show(const char *text)
{
    flockfile(stderr);
    snprintf(status, sizeof status, "%s", text);
    draw_status(status, "");
    funlockfile(stderr);
}

void status_end()
{
    flockfile(stderr);
    if (*status) draw_status(status, "\n");
    *status = 0;
    funlockfile(stderr);
}

static LogLevel log_level = {true, true, ""};

void log_set_level(LogLevel level)
{
    log_level = level;
}

static void (*own_reword)(char *, const void *);
static const void *reword_context;

void warnings_reword(void (*reword)(char *warning, const void *context), const void *context)
{
    own_reword = reword;
    reword_context = context;
}

bool notes_are_shown()
{
    return log_level.notes;
}

void error_print(const Error *err, const char *prefix)
{
    status_end();
    for (const char *line = err->message; *line;) {
        int length = (int)strcspn(line, "\n");
        bool continues = *line == ' ';  // the error above it
        fprintf(stderr, "%s%s%.*s\n", continues ? "" : "error: ", continues ? "" : prefix, length, line);
        line += length + (line[length] == '\n');
    }
    if (err->omitted) fprintf(stderr, "error: and %d more, not shown\n", err->omitted);
}

// In one write, so that another rank's line cannot land within it.
static void print_line(const char *prefix, const char *format, va_list args)
{
    char text[2 * sizeof(Error::message)];
    vsnprintf(text, sizeof text, format, args);
    if (*prefix && own_reword) own_reword(text, reword_context);
    flockfile(stderr);
    if (*status) draw_status("", "");
    fprintf(stderr, "%s%s%s\n", prefix, log_level.prefix, text);
    if (*status) draw_status(status, "");
    funlockfile(stderr);
}

void warn(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (log_level.warnings) print_line("warning: ", format, args);
    va_end(args);
}

void note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (log_level.notes) print_line("", format, args);
    va_end(args);
}

void note_verbose(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    flockfile(stderr);
    if (!*status && log_level.notes) print_line("", format, args);
    funlockfile(stderr);
    va_end(args);
}
