// What a detector gets wrong on a labelled set: which classes it confuses, and in which images it errs most.
#pragma once

#include "metrics/map.h"

constexpr int REVIEW_CLASSES = 80, REVIEW_IMAGES = 12, REVIEW_PREDICTIONS = 100;

// A label or a prediction. It is right if it has a partner of its class.
struct JudgedBox {
    Box box;
    int class_id;
    float score;
    bool right;
};

struct JudgedImage {
    const char *path;
    int position;       // the sample's
    int missed, wrong;  // labels and predictions that are not right
    JudgedBox *labels, *predictions;
    int label_count, prediction_count;  // of the predictions only the best are kept
};

// Predictions are the detections above the options' `thresh`, and are right exactly if map_add counts them as true.
struct Review {
    Arena arena;
    MapOptions options;
    MapResult result;  // for the caller to fill in
    int images;

    // The confusion matrix has a place for each of the classes with the most labels, one for all others if there are
    // any, and a last one for the background. A row holds the labels of a class, by what was predicted in their place.
    int named, places;
    int *place_of, *class_at;
    int64_t *confusion;

    JudgedImage worst[REVIEW_IMAGES];  // the worst first
    int worst_count;
};

// Free `arena` whatever the outcome.
bool review_begin(Review *review, const Dataset *dataset, int classes, const MapOptions *options, Error *err);

// Adds the images of another review that was begun alike.
bool review_merge(Review *review, const Review *other, Error *err);

// `difficult` may be null. The sample's path must outlive the review.
bool review_add(Review *review, const Detections *found, const Sample *sample, const Sample *difficult, Error *err);
