#include "api/session.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/darknet.h"
#include "base/text.h"
#include "formats/weights.h"

// Closing a GPU waits for the whole GPU, which CUDA forbids while another thread is capturing a graph. So opening and
// closing take turns; separate sessions run side by side.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static Session *open_sessions;

static thread_local char last_error[sizeof Error::message];

bool session_read(Session *session, const char *cfg, const char *weights, Error *err)
{
    session->lock = PTHREAD_MUTEX_INITIALIZER;
    if (!cfg) return fail(err, "the cfg's path is null");
    if (!model_read_cfg(&session->model, cfg, false, err)) return false;
    pthread_mutex_lock(&open_lock);
    session->next_open = open_sessions;
    open_sessions = session;
    pthread_mutex_unlock(&open_lock);
    return weights && *weights ? weights_load(&session->model.net, weights, WEIGHTS_ALL, err)
                               : network_init_params(&session->model.net, 0, err);
}

// It comes from the environment, so that a program written for Darknet can choose too.
static bool read_precision(Precision *precision, Error *err)
{
    static const char *const WORDS[] = {"", "fp32", "fp16", "bf16"};
    const char *word = getenv("DARKNET_PRECISION");
    for (int i = 0; i < COUNT_OF(WORDS); i++) {
        *precision = (Precision)i;
        if (!word || strcmp(word, WORDS[i]) == 0) return true;
    }
    return fail(err, "DARKNET_PRECISION=%s: use fp32, fp16 or bf16, or leave it unset", text_show(word).text);
}

Detector *session_start(Session *session, const DeviceChoice *choice, DetectorOptions options, Error *err)
{
    if (!read_precision(&options.precision, err)) return nullptr;
    pthread_mutex_lock(&turn);
    if (!session->device) session->device = device_open(choice, err);
    Detector *detector = session->device ? detector_open(&session->model.net, session->device, &options, err) : nullptr;
    pthread_mutex_unlock(&turn);
    if (detector) session->detectors[session->detector_count++] = detector;
    return detector;
}

CallingThread *session_find_caller(const Session *session)
{
    pid_t own = gettid();
    CallingThread *caller = session->callers;
    while (caller && caller->thread != own) caller = caller->next;
    return caller;
}

CallingThread *session_caller(Session *session, Error *err)
{
    CallingThread *caller = session_find_caller(session);
    for (CallingThread *other = session->callers; other && !caller; other = other->next)
        if (tgkill(getpid(), other->thread, 0) != 0) caller = other;
    if (!caller) {
        if (!(caller = ARENA_NEW(&session->arena, CallingThread, 1, err))) return nullptr;
        caller->next = session->callers;
        session->callers = caller;
    }
    caller->thread = gettid();
    return caller;
}

bool sessions_pixel_range(ValueRange *range)
{
    bool agreed = true;
    *range = {};
    pthread_mutex_lock(&open_lock);
    for (const Session *session = open_sessions; session; session = session->next_open) {
        ValueRange own = session->model.net.settings.pixel_range;
        if (own.high == 0) continue;
        agreed &= range->high == 0 || (range->low == own.low && range->high == own.high);
        *range = own;
    }
    pthread_mutex_unlock(&open_lock);
    return agreed;
}

void session_close(Session *session)
{
    pthread_mutex_lock(&open_lock);
    Session **link = &open_sessions;
    while (*link && *link != session) link = &(*link)->next_open;
    if (*link) *link = session->next_open;
    pthread_mutex_unlock(&open_lock);

    for (CallingThread *caller = session->callers; caller; caller = caller->next) arena_free(&caller->arena);
    pthread_mutex_lock(&turn);
    for (Detector *detector : session->detectors) detector_close(detector);
    if (session->device) session->device->close(session->device);
    pthread_mutex_unlock(&turn);
    model_free(&session->model);
    arena_free(&session->arena);
}

void error_keep(const Error *err)
{
    if (failed(err)) memcpy(last_error, err->message, sizeof last_error);
}

void error_tell(const char *function, const Error *err)
{
    error_keep(err);
    if (failed(err)) fprintf(stderr, "error: %s: %s\n", function, err->message);
}

const char *darknet_last_error()
{
    return last_error;
}
