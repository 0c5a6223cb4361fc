// What the library has to say while it works. It goes to a sink that the program sets, and without one it is dropped.
#pragma once

#include "base/common.h"

enum LogLevel {
    LOG_VERBOSE,  // routine, for which a progress display may stand in
    LOG_NOTE,     // worth knowing
    LOG_RESULT,   // a line of a table or summary that was asked for
    LOG_WARNING,  // something that the user should fix
    LOG_ERROR,    // only where no Error can be returned: see error_log
};

// Either function may be null. Any thread may call them, and several at once. A text has no final line break.
struct LogSink {
    void (*write)(void *context, LogLevel level, const char *text);
    void (*progress)(void *context, const char *what, int done, int count);
    void *context;
};

// There is one of each for the process. Set them while no other thread logs. The filter is for a rank: it drops what
// is below `lowest`, and puts `prefix` before all but errors.
void log_set_sink(LogSink sink);
void log_set_filter(LogLevel lowest, const char *prefix);

void log_line(LogLevel level, const char *format, ...) PRINTF_LIKE(2);
void warn(const char *format, ...) PRINTF_LIKE(1);
void note(const char *format, ...) PRINTF_LIKE(1);
void log_result(const char *format, ...) PRINTF_LIKE(1);

// How far a long job has come. It ends with a call in which `done` equals `count`.
void log_progress(const char *what, int done, int count);

// Until it is called with null, `reword` may change this thread's warnings, within the size of an Error's message.
void warnings_reword(void (*reword)(char *warning, const void *context), const void *context);
