#include "detect/evaluate.h"

// Darknet's, so that scores compare.
constexpr Thresholds MAP_THRESHOLDS = {0.005f, 0.45f};

struct Evaluation {
    const Dataset *dataset, *difficult;
    MapTally tally;
};

bool difficult_check(const Dataset *dataset, const Dataset *difficult, Error *err)
{
    if (!difficult || difficult->count == dataset->count) return true;
    return fail(err,
                "%s has %d entries, but %s has %d usable images; the `difficult` list needs one for each, in order",
                difficult->list, difficult->count, dataset->list, dataset->count);
}

static bool add_image(void *context, int sample, const Detections *found, Error *err)
{
    Evaluation *e = (Evaluation *)context;
    const Sample *difficult = e->difficult ? &e->difficult->samples[sample] : nullptr;
    return map_add(&e->tally, found, &e->dataset->samples[sample], difficult, err);
}

bool evaluate_map(Detector *detector, Store *store, const Dataset *dataset, int classes, const MapOptions *options,
                  Arena *arena, MapResult *result, Error *err)
{
    Evaluation e = {dataset, options->difficult, {}};
    bool ok = difficult_check(dataset, options->difficult, err) && map_begin(&e.tally, classes, options, arena, err) &&
              detector_scan(detector, store, dataset->count, MAP_THRESHOLDS, add_image, &e, err) &&
              map_finish(&e.tally, result, err);
    map_free(&e.tally);
    return ok;
}
