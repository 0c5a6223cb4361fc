#include "detect/evaluate.h"

// Darknet's, so that scores compare.
constexpr Thresholds MAP_THRESHOLDS = {0.005f, 0.45f};

struct Evaluation {
    const Dataset *dataset, *difficult;
    MapTally tally;
};

static bool add_image(void *context, int index, const Detections *found, Error *err)
{
    Evaluation *e = (Evaluation *)context;
    const Sample *sample = &e->dataset->samples[index];
    const Sample *difficult = e->difficult && e->difficult->count ? &e->difficult->samples[sample->position] : nullptr;
    return map_add(&e->tally, found, sample, difficult, err);
}

bool evaluate_map(Detector *detector, Store *store, const Dataset *dataset, int classes, const MapOptions *options,
                  Arena *arena, MapResult *result, Error *err)
{
    Evaluation e = {dataset, options->difficult, {}};
    bool ok = map_begin(&e.tally, classes, options, arena, err) &&
              detector_scan(detector, store, dataset->count, MAP_THRESHOLDS, add_image, &e, err) &&
              map_finish(&e.tally, result, err);
    map_free(&e.tally);
    return ok;
}
