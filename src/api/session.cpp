#include "api/session.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "api/darknet.h"
#include "base/text.h"
#include "net/weights.h"

// Closing a GPU waits for the whole card, which CUDA forbids while another thread is capturing a graph. So opening and
// closing take turns; running needs no lock.
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static thread_local char last_error[sizeof Error::message];

bool session_read(Session *session, const char *cfg, const char *weights, Error *err)
{
    if (!cfg) return fail(err, "the cfg's path is null");
    const char *kept = arena_printf(&session->arena, err, "%s", cfg);
    if (!kept || !network_read(&session->net, kept, false, err)) return false;
    return weights && *weights ? weights_load(&session->net, weights, WEIGHTS_ALL, err)
                               : network_init_params(&session->net, 0, err);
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
    Detector *detector = session->device ? detector_open(&session->net, session->device, &options, err) : nullptr;
    pthread_mutex_unlock(&turn);
    if (detector) session->detectors[session->detector_count++] = detector;
    return detector;
}

void session_close(Session *session)
{
    pthread_mutex_lock(&turn);
    for (Detector *detector : session->detectors) detector_close(detector);
    if (session->device) session->device->close(session->device);
    pthread_mutex_unlock(&turn);
    network_free(&session->net);
    arena_free(&session->arena);
}

void error_keep(const Error *err)
{
    if (failed(err)) memcpy(last_error, err->message, sizeof last_error);
}

void error_tell(const char *function, const Error *err)
{
    error_keep(err);
    if (failed(err)) note("error: %s: %s", function, err->message);
}

const char *darknet_last_error()
{
    return last_error;
}
