#include "api/messages.h"

#include <stdio.h>

#include "api/darknet.h"

static_assert(DARKNET_ERROR_INPUT == ERROR_INPUT + 1 && DARKNET_ERROR_MEMORY == ERROR_MEMORY + 1 &&
                  DARKNET_ERROR_CANCELLED == ERROR_CANCELLED + 1 && (int)DARKNET_LOG_RESULT == LOG_RESULT &&
                  (int)DARKNET_LOG_ERROR == LOG_ERROR,
              "kinds and levels are in the same order");

static thread_local Error last_error;
static void (*own_write)(void *context, int level, const char *text);

int error_keep(const Error *err)
{
    if (failed(err)) last_error = *err;
    return failed(err) ? -1 : 0;
}

void error_tell(const char *function, const Error *err)
{
    if (error_keep(err) == 0) return;
    if (own_write)
        log_line(LOG_ERROR, "%s: %s", function, err->message);
    else
        fprintf(stderr, "error: %s: %s\n", function, err->message);
}

const char *darknet_last_error()
{
    return last_error.message;
}

int darknet_last_error_kind()
{
    return failed(&last_error) ? last_error.kind + 1 : 0;
}

void darknet_set_log(void (*write)(void *, int, const char *), void (*progress)(void *, const char *, int, int),
                     void *context)
{
    own_write = write;
    auto pass_on = [](void *own, LogLevel level, const char *text) { own_write(own, level, text); };
    log_set_sink({write ? +pass_on : nullptr, progress, context});
}
