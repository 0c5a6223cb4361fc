#include "metrics/evaluate.h"

#include <algorithm>

// Darknet's, so that scores compare.
constexpr Thresholds MAP_THRESHOLDS = {0.005f, 0.45f};

struct Evaluation {
    const Dataset *dataset, *difficult;
    Review *review;  // may be null
    MapTally *tally;
};

// By position in the list, not by index: a store may have dropped images from the set since both lists were read.
static const Sample *find_difficult(const Dataset *difficult, int position)
{
    if (!difficult) return nullptr;
    const Sample *begin = difficult->samples, *end = begin + difficult->count;
    const Sample *found = std::partition_point(begin, end, [=](const Sample &s) { return s.position < position; });
    return found < end && found->position == position ? found : nullptr;
}

static bool add_image(void *context, int index, const Detections *found, Error *err)
{
    Evaluation *e = (Evaluation *)context;
    const Sample *sample = &e->dataset->samples[index], *difficult = find_difficult(e->difficult, sample->position);
    return map_add(e->tally, found, sample, difficult, err) &&
           (!e->review || review_add(e->review, found, sample, difficult, err));
}

bool evaluate_into(Detector *detector, Store *store, const Dataset *dataset, MapTally *tally, Review *review,
                   Error *err)
{
    Evaluation e = {dataset, tally->options->difficult, review, tally};
    return detector_scan(detector, store, dataset->count, MAP_THRESHOLDS, add_image, &e, err);
}

bool evaluate_map(Detector *detector, Store *store, const Dataset *dataset, int classes, const MapOptions *options,
                  Arena *arena, MapResult *result, Error *err)
{
    MapTally tally;
    bool ok = map_begin(&tally, classes, options, arena, err) &&
              evaluate_into(detector, store, dataset, &tally, nullptr, err) && map_finish(&tally, result, err);
    map_free(&tally);
    return ok;
}

struct CocoEvaluation {
    const Dataset *dataset, *difficult;
    CocoTally tally;
};

static bool add_coco_image(void *context, int index, const Detections *found, Error *err)
{
    CocoEvaluation *e = (CocoEvaluation *)context;
    const Sample *sample = &e->dataset->samples[index];
    return coco_add(&e->tally, found, sample, find_difficult(e->difficult, sample->position), err);
}

bool evaluate_coco(Detector *detector, Store *store, const Dataset *dataset, const Dataset *difficult, int classes,
                   CocoResult *result, Error *err)
{
    CocoEvaluation e = {dataset, difficult, {}};
    bool ok = coco_begin(&e.tally, classes, err) &&
              detector_scan(detector, store, dataset->count, VALID_THRESHOLDS, add_coco_image, &e, err) &&
              coco_finish(&e.tally, result, err);
    coco_free(&e.tally);
    return ok;
}
