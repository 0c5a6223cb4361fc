#include "metrics/accuracy.h"

#include <algorithm>
#include <numeric>

// A NaN comes last.
static bool ranks_before(const float *scores, int a, int b)
{
    float first = max_float(scores[a], -INFINITY), second = max_float(scores[b], -INFINITY);
    return first != second ? first > second : a < b;
}

void classes_rank(const Detections *found, int top, int *order)
{
    std::iota(order, order + found->classes, 0);
    std::partial_sort(order, order + top, order + found->classes,
                      [=](int a, int b) { return ranks_before(found->scores, a, b); });
}

struct Counting {
    const Dataset *dataset;
    Accuracy *accuracy;
};

static bool count_image(void *context, int sample, const Detections *found, Error *)
{
    auto [dataset, accuracy] = *(Counting *)context;
    int own = dataset->samples[sample].gt_boxes[0].class_id, ahead = 0;
    for (int id = 0; id < found->classes; id++) ahead += ranks_before(found->scores, id, own);
    accuracy->images++;
    accuracy->first += ahead == 0;
    accuracy->among_top += ahead < accuracy->top;
    return true;
}

bool evaluate_accuracy(Detector *detector, ImageCache *image_cache, const Dataset *dataset, int top, Accuracy *accuracy,
                       Error *err)
{
    *accuracy = {top, 0, 0, 0};
    Counting count = {dataset, accuracy};
    return detector_scan(detector, image_cache, dataset->count, {}, count_image, &count, err);
}

void accuracy_print(const Accuracy *a)
{
    log_result("%d: top 1: %f, top %d: %f", a->images - 1, (double)a->first / a->images, a->top,
               (double)a->among_top / a->images);
}
