#include "api/session.h"

#include <signal.h>
#include <unistd.h>

#include "api/options.h"
#include "base/c_locale.h"

std::mutex device_turn;

static pthread_mutex_t open_lock = PTHREAD_MUTEX_INITIALIZER;
static Session *open_sessions;

bool session_read(Session *session, const char *cfg, const char *weights, Error *err)
{
    CLocale locale;
    session->lock = PTHREAD_MUTEX_INITIALIZER;
    if (!cfg) return fail(err, "the cfg's path is null");
    if (!model_read_cfg(&session->model, cfg, false, err)) return false;
    pthread_mutex_lock(&open_lock);
    session->next_open = open_sessions;
    open_sessions = session;
    pthread_mutex_unlock(&open_lock);
    if (weights && *weights) return model_load_weights(&session->model, weights, WEIGHTS_ALL, err);
    return model_is_pt(cfg) || network_init_params(&session->model.net, 0, err);
}

Detector *session_start(Session *session, const DeviceChoice *choice, DetectorOptions options, Error *err)
{
    if (!precision_from_environment(&options.precision, err)) return nullptr;
    Detector *detector = device_take_turn([&] {
        if (!session->device) session->device = device_open(choice, err);
        return session->device ? detector_open(&session->model.net, session->device, &options, err) : nullptr;
    });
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
    device_take_turn([&] {
        for (Detector *detector : session->detectors) detector_close(detector);
        if (session->device) session->device->close(session->device);
    });
    model_free(&session->model);
    arena_free(&session->arena);
}
