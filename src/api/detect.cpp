// Detecting, in the darknet_* interface.
#include <algorithm>

#include "api/options.h"
#include "api/session.h"
#include "base/c_locale.h"
#include "image/pixel_rows.h"

constexpr int MAX_BATCH = 4096;

static_assert((int)DARKNET_RGB == PIXELS_RGB && (int)DARKNET_BGR == PIXELS_BGR && (int)DARKNET_GREY == PIXELS_GREY,
              "the formats are passed on as they are");

struct darknet_detector {
    Session session;
    Detector *detector;
    const char *weights;
    Image *batch, *copies;  // a copy is made of an image that is not laid out as the network reads it
};

// The result of one call.
struct ObjectList {
    Arena *arena;  // the calling thread's
    darknet_object *items;
    int count;
};

static bool open_detector(darknet_detector *d, const char *cfg, const char *weights, const darknet_options *given,
                          Error *err)
{
    Session *session = &d->session;
    darknet_options o = options_copy(given, err);
    check_model(cfg, weights, err);
    CHECK_RANGE(o, batch, 0, MAX_BATCH, err);
    CHECK_RANGE(o, letter_box, 0, 1, err);
    options_size(o, err);
    DeviceChoice choice;
    DetectorOptions options = {};
    if (!options_device(o, &choice, &options.precision, err) || !session_read(session, cfg, weights, err) ||
        !network_need_detector(&session->model.net, err) ||
        !network_resize(&session->model.net, o.width, o.height, err))
        return false;
    options.batch = max_int(o.batch, 1);
    options.letter_box = o.letter_box;
    options.short_batches = true;
    d->detector = session_start(session, &choice, options, err);
    if (weights) d->weights = arena_strdup(&session->arena, weights, err);
    d->batch = ARENA_NEW(&session->arena, Image, options.batch, err);
    d->copies = ARENA_NEW(&session->arena, Image, options.batch, err);
    return !failed(err);
}

darknet_detector *darknet_open(const char *cfg, const char *weights, const darknet_options *options)
{
    Error err = {};
    Arena arena = {};
    darknet_detector *d = ARENA_NEW(&arena, darknet_detector, 1, &err);
    if (d) d->session.arena = arena;
    if (d && open_detector(d, cfg, weights, options, &err)) return d;
    darknet_close(d);
    error_keep(&err);
    return nullptr;
}

// Only on request, so that a file of names cannot fail a program that does not want them.
int darknet_class_names(darknet_detector *d, const char *const **names)
{
    CLocale locale;
    Error err = {};
    if (!d || !names) return fail(&err, "the detector, or the place for the names, is null"), error_keep(&err);
    Model *model = &d->session.model;
    *names = session_take_turn(&d->session, [&] {
        if (!model->names && !model_find_names(model, nullptr, d->weights, &err)) model->names = nullptr;
        return model->names;
    });
    return *names ? model->net.classes : error_keep(&err);
}

void darknet_close(darknet_detector *d)
{
    if (d) session_close(&d->session);
}

static Rows rows_of(const darknet_image *given)
{
    PixelOrder order = (PixelOrder)given->format;
    size_t stride = given->stride ? (size_t)given->stride : (size_t)given->width * pixel_bytes(order);
    return {given->pixels, given->width, given->height, stride, order};
}

static bool check_image(const darknet_image *images, int i, Error *err)
{
    int w = images[i].width, h = images[i].height, stride = images[i].stride, format = images[i].format;
    if (!images[i].pixels) return fail(err, "image %d: its pixels are null", i);
    if (!reserved_is_zero(images[i]))
        return fail(
            err, "image %d: `reserved` is not zero; fill the struct with zeros first, or use a newer libdarknet.so", i);
    if (w < 1 || h < 1 || w > IMAGE_MAX_SIDE || h > IMAGE_MAX_SIDE || (int64_t)w * h > IMAGE_MAX_PIXELS)
        return fail(err, "image %d: %d x %d pixels; use sides of 1 to %d, and at most %lld pixels", i, w, h,
                    IMAGE_MAX_SIDE, (long long)IMAGE_MAX_PIXELS);
    if (format != DARKNET_RGB && format != DARKNET_BGR && format != DARKNET_GREY)
        return fail(err, "image %d: its format is %d; use DARKNET_RGB, DARKNET_BGR or DARKNET_GREY", i, format);
    int row_bytes = w * pixel_bytes((PixelOrder)format);
    return stride == 0 || stride >= row_bytes ||
           fail(err, "image %d: its stride is %d, but a row has %d bytes", i, stride, row_bytes);
}

static bool check_call(const darknet_image *images, int count, Thresholds thresholds, Error *err)
{
    if (count < 0 || (count > 0 && !images)) return fail(err, "the images are null, or their count is negative");
    if (!(thresholds.score >= 0 && thresholds.score <= 1 && thresholds.overlap >= 0 && thresholds.overlap <= 1))
        fail(err, "the threshold is %g and the overlap %g; use numbers from 0 to 1", thresholds.score,
             thresholds.overlap);
    for (int i = 0; i < count; i++) check_image(images, i, err);
    return !failed(err);
}

static bool add_objects(ObjectList *list, const darknet_image *images, int number, const Detections *found, Error *err)
{
    float w = (float)images[number].width, h = (float)images[number].height;
    int first = list->count;
    for (const Detection &d : *found) {
        list->items = ARENA_GROW(list->arena, darknet_object, list->items, list->count, err);
        if (!list->items) return false;
        float left = (d.box.x - d.box.w / 2) * w, top = (d.box.y - d.box.h / 2) * h;
        list->items[list->count++] = {number, d.class_id, d.score, left, top, d.box.w * w, d.box.h * h, {}};
    }
    std::stable_sort(list->items + first, list->items + list->count,
                     [](const darknet_object &a, const darknet_object &b) { return a.score > b.score; });
    return true;
}

static bool detect_batch(darknet_detector *d, const darknet_image *images, int first, int count, Thresholds thresholds,
                         ObjectList *list, Error *err)
{
    int channels = d->session.model.net.settings.channels;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        Rows rows = rows_of(&images[first + i]);
        if (rows_view(rows, channels, &d->batch[i])) continue;
        ok = rows_copy(rows, channels, &d->copies[i], err);
        d->batch[i] = d->copies[i];
    }
    const Detections *found = ok ? detector_detect_batch(d->detector, d->batch, count, thresholds, err) : nullptr;
    ok = found != nullptr;
    for (int i = 0; i < count; i++) {
        ok = ok && add_objects(list, images, first + i, &found[i], err);
        image_free(&d->copies[i]);
    }
    return ok;
}

static bool detect_all(darknet_detector *d, const darknet_image *images, int count, Thresholds thresholds,
                       ObjectList *list, Error *err)
{
    CallingThread *caller = session_caller(&d->session, err);
    if (!caller) return false;
    list->arena = &caller->arena;
    arena_free(list->arena);
    for (int first = 0, size; first < count; first += size) {
        size = min_int(detector_batch(d->detector), count - first);
        if (!detect_batch(d, images, first, size, thresholds, list, err)) return false;
    }
    return true;
}

int darknet_detect(darknet_detector *d, const darknet_image *images, int count, float threshold, float overlap,
                   const darknet_object **objects)
{
    Error err = {};
    ObjectList list = {};
    Thresholds thresholds = {threshold, overlap};
    if (!d || !objects) fail(&err, "the detector, or the place for the objects, is null");
    bool ok = d && objects && check_call(images, count, thresholds, &err) &&
              session_take_turn(&d->session, [&] { return detect_all(d, images, count, thresholds, &list, &err); });
    if (objects) *objects = ok ? list.items : nullptr;
    error_keep(&err);
    return ok ? list.count : -1;
}
