// Errors are values that say where, what, and how to fix it. Only `main` prints them and exits.
#pragma once

#include "base/log.h"

// What a caller can tell apart without reading the message.
enum ErrorKind {
    ERROR_INPUT,      // an argument or what a file holds is wrong
    ERROR_NOT_FOUND,  // a file is missing
    ERROR_IO,         // the system has refused something else, as on a full disk
    ERROR_MEMORY,     // the host's or the GPU's has run out
    ERROR_GPU,        // the GPU, its driver or its libraries have failed or are missing
    ERROR_DIVERGED,   // the loss is no longer finite
    ERROR_CANCELLED,
};

// Start from `Error err = {};`. Errors accumulate, one per line, so that a check can report them all in one go.
struct Error {
    int count;    // errors recorded
    int omitted;  // of those, how many did not fit into `message`
    char message[8192];
    ErrorKind kind;  // the first that was not ERROR_INPUT
};

// Records an error and returns false. An Error belongs to one thread at a time.
bool fail(Error *err, const char *format, ...) PRINTF_LIKE(2);
bool fail_as(Error *err, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);

// Moves the errors of `from` to the end of `err` and returns false.
bool fail_with(Error *err, const Error *from);

inline bool failed(const Error *err)
{
    return err->count > 0;
}

// For a process that is about to end. `prefix` says which process, where there are several.
void error_log(const Error *err, const char *prefix);
