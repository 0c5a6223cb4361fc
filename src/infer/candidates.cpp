#include "infer/candidates.h"

#include <algorithm>

bool sorter_open(CandidateSorter *s, int classes, int images, size_t list_bytes, Arena *arena, Error *err)
{
    size_t maximum = list_bytes / candidate_bytes(classes), scores = maximum * classes;
    s->classes = classes;
    s->images = images;
    s->list = (CandidateList *)arena_push(arena, list_bytes, 1, err);
    s->first = ARENA_NEW(arena, int, images + 1, err);
    s->order = ARENA_NEW(arena, int, maximum, err);
    s->all = {0, classes, ARENA_NEW(arena, Box, maximum, err), ARENA_NEW(arena, float, maximum, err),
              ARENA_NEW(arena, float, scores, err)};
    return !failed(err);
}

// A counting sort: `first` holds each image's end, and counts down to its start.
void sorter_group(CandidateSorter *s)
{
    std::fill_n(s->first, s->images + 1, 0);
    for (int i = 0; i < s->list->count; i++) s->first[candidate_at(s->list, s->classes, i)->image]++;
    for (int image = 0; image < s->images; image++) s->first[image + 1] += s->first[image];
    for (int i = 0; i < s->list->count; i++) s->order[--s->first[candidate_at(s->list, s->classes, i)->image]] = i;
}

Detections sorter_take(const CandidateSorter *s, int image, int **scratch)
{
    int first = s->first[image], *order = s->order + first;
    Detections found = {s->first[image + 1] - first, s->classes, s->all.boxes + first, s->all.objectness + first,
                        s->all.scores + (size_t)first * s->classes};
    std::sort(order, order + found.count, [&](int a, int b) {
        return candidate_at(s->list, s->classes, a)->pred < candidate_at(s->list, s->classes, b)->pred;
    });
    for (int i = 0; i < found.count; i++) {
        const Candidate *candidate = candidate_at(s->list, s->classes, order[i]);
        found.boxes[i] = candidate->box;
        found.objectness[i] = candidate->objectness;
        std::copy_n((const float *)(candidate + 1), s->classes, found.scores + (size_t)i * s->classes);
    }
    *scratch = order;
    return found;
}
