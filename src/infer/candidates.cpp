#include "infer/candidates.h"

ImageCandidates *candidates_by_image(CandidateList *list, int classes, int images, Pool *pool, Arena *arena, Error *err)
{
    ImageCandidates *groups = ARENA_NEW(arena, ImageCandidates, images, err);
    const Candidate **next = ARENA_NEW(arena, const Candidate *, list->count, err);
    if (!groups || !next) return nullptr;
    for (int i = 0; i < list->count; i++) groups[candidate_at(list, classes, i)->image].count++;
    for (ImageCandidates *g = groups; g < groups + images; g++) *g = {(next += g->count) - g->count, 0, classes};
    for (int i = 0; i < list->count; i++) {
        const Candidate *candidate = candidate_at(list, classes, i);
        ImageCandidates *g = &groups[candidate->image];
        g->items[g->count++] = candidate;
    }
    pool_for(pool, images, [&](int image, int) {
        std::sort(groups[image].items, groups[image].items + groups[image].count,
                  [](const Candidate *a, const Candidate *b) { return a->pred < b->pred; });
    });
    return groups;
}

bool candidates_to_detections(const ImageCandidates *candidates, bool by_objectness, Arena *arena, Detections *found,
                              Error *err)
{
    auto for_each = [=](auto visit) {
        for (int i = 0; i < candidates->count; i++) {
            const Candidate *c = candidates->items[i];
            const float *scores = by_objectness ? &c->objectness : candidate_scores(c);
            for (int id = 0; id < (by_objectness ? 1 : candidates->classes); id++)
                if (scores[id] > 0) visit(Detection{c->box, id, scores[id], c->pred});
        }
    };
    size_t count = 0;
    for_each([&](const Detection &) { count++; });
    if (count > INT32_MAX) return fail(err, "an image has %zu detections; use a higher threshold", count);
    *found = {ARENA_NEW(arena, Detection, count, err), 0};
    if (found->items) for_each([=](const Detection &d) { found->items[found->count++] = d; });
    return found->items != nullptr;
}
