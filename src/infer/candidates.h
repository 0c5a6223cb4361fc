// From the list of candidates that the heads wrote, in any order, to each image's Detections.
#pragma once

#include "base/arena.h"
#include "heads/prediction.h"
#include "infer/detections.h"

// Host memory for the most candidates that a pass can give. Only the part that is used is ever touched.
struct CandidateSorter {
    int classes, images;
    CandidateList *list;
    int *first;  // image i has order[first[i]] up to order[first[i + 1]]
    int *order;
    Detections all;
};

bool sorter_open(CandidateSorter *sorter, int classes, int images, size_t list_bytes, Arena *arena, Error *err);

// Call it once `list` is filled.
void sorter_group(CandidateSorter *sorter);

// One image's boxes, in the order of their predictions, and as many ints of scratch. Images may be taken in parallel.
Detections sorter_take(const CandidateSorter *sorter, int image, int **scratch);
