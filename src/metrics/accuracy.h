// Ranking a classifier's scores, and its accuracy on a labelled set.
#pragma once

#include "infer/detector.h"

// The order of a classifier's results: by falling score, then by class. A NaN comes last.
bool class_ranks_before(const Detection &a, const Detection &b);

struct Accuracy {
    int top, images;
    int first, among_top;  // the images whose class has the best score, and one of the `top` best
};

// `image_cache` holds the images of `dataset`.
bool evaluate_accuracy(Detector *detector, ImageCache *image_cache, const Dataset *dataset, int top, Accuracy *accuracy,
                       Error *err);

void accuracy_print(const Accuracy *accuracy);
