// From the list of candidates that the heads wrote, in any order, to each image's detections.
#pragma once

#include "base/arena.h"
#include "base/thread_pool.h"
#include "heads/prediction.h"
#include "infer/detections.h"

// One image's, in the order of their predictions.
struct ImageCandidates {
    const Candidate **items;
    int count, classes;
};

inline const float *candidate_scores(const Candidate *candidate)
{
    return (const float *)(candidate + 1);
}

// The result has an entry for each image, which points into `list`.
ImageCandidates *candidates_by_image(CandidateList *list, int classes, int images, Pool *pool, Arena *arena,
                                     Error *err);

// A detection for each score above 0. With `by_objectness`, one of class 0 for each box, scored by its objectness.
bool candidates_to_detections(const ImageCandidates *candidates, bool by_objectness, Arena *arena, Detections *found,
                              Error *err);
