#include "metrics/accuracy.h"

bool class_ranks_before(const Detection &a, const Detection &b)
{
    float first = max_float(a.score, -INFINITY), second = max_float(b.score, -INFINITY);
    return first != second ? first > second : a.class_id < b.class_id;
}

bool evaluate_accuracy(Detector *detector, ImageCache *image_cache, const Dataset *dataset, int top, Accuracy *accuracy,
                       Error *err)
{
    *accuracy = {top, 0, 0, 0};
    return detector_scan(detector, image_cache, dataset->count, {}, err, [=](int sample, const Detections *found) {
        int own = dataset->samples[sample].gt_boxes[0].class_id, ahead = 0;
        for (const Detection &d : *found) ahead += class_ranks_before(d, found->items[own]);
        accuracy->images++;
        accuracy->first += ahead == 0;
        accuracy->among_top += ahead < top;
        return true;
    });
}

void accuracy_print(const Accuracy *a)
{
    log_result("%d: top 1: %f, top %d: %f", a->images - 1, (double)a->first / a->images, a->top,
               (double)a->among_top / a->images);
}
