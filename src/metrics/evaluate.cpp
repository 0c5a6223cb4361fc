#include "metrics/evaluate.h"

#include <algorithm>

// Darknet's, so that scores compare.
constexpr Thresholds MAP_THRESHOLDS = {0.005f, 0.45f};

struct Evaluation {
    const Dataset *dataset, *difficult;
    ErrorAnalysis *analysis;  // may be null
    MapAccumulator *accumulator;
};

// By position in the list, not by index: an image cache may have dropped images from the set since both lists were
// read.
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
    return map_add(e->accumulator, found, sample, difficult, err) &&
           (!e->analysis || analysis_add(e->analysis, found, sample, difficult, err));
}

bool evaluate_into(Detector *detector, ImageCache *image_cache, const Dataset *dataset, MapAccumulator *accumulator,
                   ErrorAnalysis *analysis, Error *err)
{
    Evaluation e = {dataset, accumulator->options->difficult, analysis, accumulator};
    return detector_scan(detector, image_cache, dataset->count, MAP_THRESHOLDS, add_image, &e, err);
}

bool evaluate_map(Detector *detector, ImageCache *image_cache, const Dataset *dataset, int classes,
                  const MapOptions *options, Arena *arena, MapResult *result, Error *err)
{
    MapAccumulator accumulator;
    bool ok = map_begin(&accumulator, classes, options, arena, err) &&
              evaluate_into(detector, image_cache, dataset, &accumulator, nullptr, err) &&
              map_finish(&accumulator, result, err);
    map_free(&accumulator);
    return ok;
}

struct CocoEvaluation {
    const Dataset *dataset, *difficult;
    CocoAccumulator accumulator;
};

static bool add_coco_image(void *context, int index, const Detections *found, Error *err)
{
    CocoEvaluation *e = (CocoEvaluation *)context;
    const Sample *sample = &e->dataset->samples[index];
    return coco_add(&e->accumulator, found, sample, find_difficult(e->difficult, sample->position), err);
}

bool evaluate_coco(Detector *detector, ImageCache *image_cache, const Dataset *dataset, const Dataset *difficult,
                   int classes, CocoResult *result, Error *err)
{
    CocoEvaluation e = {dataset, difficult, {}};
    bool ok = coco_begin(&e.accumulator, classes, err) &&
              detector_scan(detector, image_cache, dataset->count, VALID_THRESHOLDS, add_coco_image, &e, err) &&
              coco_finish(&e.accumulator, result, err);
    coco_free(&e.accumulator);
    return ok;
}
