#include "metrics/evaluate.h"

#include <algorithm>

// Darknet's, so that scores compare.
constexpr Thresholds MAP_THRESHOLDS = {0.005f, 0.45f};

// By position in the list, not by index: an image cache may have dropped images from the set since both lists were
// read.
static const Sample *find_difficult(const Dataset *difficult, int position)
{
    if (!difficult) return nullptr;
    const Sample *begin = difficult->samples, *end = begin + difficult->count;
    const Sample *found = std::partition_point(begin, end, [=](const Sample &s) { return s.position < position; });
    return found < end && found->position == position ? found : nullptr;
}

// Calls add(found, sample, difficult) for each image.
template <typename Add>
static bool scan(Detector *detector, ImageCache *image_cache, const Dataset *dataset, const Dataset *difficult,
                 Thresholds thresholds, Error *err, Add add)
{
    auto visit = [&](int index, const Detections *found) {
        return add(found, &dataset->samples[index], find_difficult(difficult, dataset->samples[index].position));
    };
    auto sink = [](void *own, int index, const Detections *found, Error *) {
        return (*(decltype(visit) *)own)(index, found);
    };
    return detector_scan(detector, image_cache, dataset->count, thresholds, sink, &visit, err);
}

bool evaluate_into(Detector *detector, ImageCache *image_cache, const Dataset *dataset, MapAccumulator *accumulator,
                   ErrorAnalysis *analysis, Error *err)
{
    auto add = [&](const Detections *found, const Sample *sample, const Sample *difficult) {
        return map_add(accumulator, found, sample, difficult, err) &&
               (!analysis || analysis_add(analysis, found, sample, difficult, err));
    };
    return scan(detector, image_cache, dataset, accumulator->options->difficult, MAP_THRESHOLDS, err, add);
}

bool evaluate_map(Inference *run, const MapOptions *options, MapResult *result, Error *err)
{
    MapAccumulator accumulator;
    bool ok = map_begin(&accumulator, run->model.net.classes, options, &run->model.arena, err) &&
              evaluate_into(run->detector, run->image_cache, &run->valid, &accumulator, nullptr, err) &&
              map_finish(&accumulator, result, err);
    map_free(&accumulator);
    return ok;
}

bool evaluate_coco(Inference *run, CocoResult *result, Error *err)
{
    CocoAccumulator accumulator = {};
    auto add = [&](const Detections *found, const Sample *sample, const Sample *crowds) {
        return coco_add(&accumulator, found, sample, crowds, err);
    };
    bool ok = coco_begin(&accumulator, run->model.net.classes, err) &&
              scan(run->detector, run->image_cache, &run->valid, &run->difficult, VALID_THRESHOLDS, err, add) &&
              coco_finish(&accumulator, result, err);
    coco_free(&accumulator);
    return ok;
}
