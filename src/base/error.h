// Errors are values that say where, what, and how to fix it. Only `main` prints them and exits.
#pragma once

#include "base/common.h"

// Start from `Error err = {};`. Errors accumulate, one per line, so that a check can report them all in one go.
struct Error {
    int count;    // errors recorded
    int omitted;  // of those, how many did not fit into `message`
    char message[8192];
};

// Records an error and returns false. An Error belongs to one thread at a time.
bool fail(Error *err, const char *format, ...) PRINTF_LIKE(2);

// Moves the errors of `from` to the end of `err` and returns false.
bool fail_with(Error *err, const Error *from);

inline bool failed(const Error *err)
{
    return err->count > 0;
}

// One line on stderr each: something the user should fix, and something merely worth knowing.
void warn(const char *format, ...) PRINTF_LIKE(1);
void note(const char *format, ...) PRINTF_LIKE(1);

// A line on stdout, which must be a terminal. Each call replaces it, and warnings and notes appear above it, until
// status_end leaves it standing. Nothing else may be printed meanwhile.
void status_show(const char *text);
void status_end();

// A routine note, for which a status line stands in.
void note_verbose(const char *format, ...) PRINTF_LIKE(1);

// Which of those this process prints. Of many that do the same work, most keep quiet.
struct LogLevel {
    bool notes, warnings;
    const char *prefix;
};

// Call it while no other thread prints.
void log_set_level(LogLevel level);
bool notes_are_shown();

// Until it is called with null, `reword` may change each warning, within the size of an Error's message. Call it while
// no other thread prints.
void warnings_reword(void (*reword)(char *warning, const void *context), const void *context);

// For the end of a process. `prefix` says which process, where there are several.
void error_print(const Error *err, const char *prefix);
