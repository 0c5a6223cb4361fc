// Ranking a classifier's scores, and its accuracy on a labelled set.
#pragma once

#include "infer/detector.h"

// Fills `order` with all classes, the first `top` of them by falling score. Of equal scores the lower class leads.
void classes_rank(const Detections *found, int top, int *order);

struct Accuracy {
    int top, images;
    int first, among_top;  // the images whose class has the best score, and one of the `top` best
};

// `image_cache` holds the images of `dataset`.
bool evaluate_accuracy(Detector *detector, ImageCache *image_cache, const Dataset *dataset, int top, Accuracy *accuracy,
                       Error *err);

void accuracy_print(const Accuracy *accuracy);
