#include "train/shared_score.h"

#include <algorithm>

bool share_take(const Dataset *whole, const Ranks *ranks, Arena *arena, Dataset *share, Error *err)
{
    *share = *whole;
    share->count = 0;
    if (!(share->samples = ARENA_NEW(arena, Sample, whole->count / ranks_count(ranks) + 1, err))) return false;
    for (int i = ranks_own(ranks); i < whole->count; i += ranks_count(ranks))
        share->samples[share->count++] = whole->samples[i];
    return true;
}

// Points `*values` at a copy of rank `from`'s.
template <typename T>
static bool receive(Ranks *ranks, int from, T **values, size_t count, Arena *arena, Error *err)
{
    if (count == 0) return true;
    if (ranks_own(ranks) != from && !(*values = ARENA_NEW(arena, T, count, err))) return false;
    ranks_broadcast(ranks, from, *values, count * sizeof(T));
    return true;
}

// `tally` comes in as this rank's, and goes out as a view of rank `from`'s.
static bool receive_tally(Ranks *ranks, int from, MapTally *tally, Arena *arena, Error *err)
{
    size_t classes = tally->result.classes;
    ranks_broadcast(ranks, from, &tally->result, sizeof tally->result);
    bool ok = receive(ranks, from, &tally->result.per_class, classes, arena, err) &&
              receive(ranks, from, &tally->verdicts, classes, arena, err);
    for (Verdicts *v = tally->verdicts; ok && v < tally->verdicts + classes; v++)
        ok = receive(ranks, from, &v->hits.values, v->hits.count, arena, err) &&
             receive(ranks, from, &v->misses.values, v->misses.count, arena, err);
    return ok;
}

// All ranks have the whole set, in the order of its list.
static const char *path_at(const Dataset *whole, int position)
{
    auto is_earlier = [=](const Sample &sample) { return sample.position < position; };
    return std::partition_point(whole->samples, whole->samples + whole->count, is_earlier)->path;
}

// As receive_tally.
static bool receive_review(Ranks *ranks, int from, const Dataset *whole, Review *review, Arena *arena, Error *err)
{
    ranks_broadcast(ranks, from, review, sizeof *review);
    bool ok = receive(ranks, from, &review->confusion, (size_t)review->places * review->places, arena, err);
    for (JudgedImage *image = review->worst; ok && image < review->worst + review->worst_count; image++) {
        image->path = path_at(whole, image->position);
        ok = receive(ranks, from, &image->labels, image->label_count, arena, err) &&
             receive(ranks, from, &image->predictions, image->prediction_count, arena, err);
    }
    return ok;
}

struct Share {
    MapTally tally;
    Review review;
};

// Nothing is merged until all has been sent. A fault here is the host's memory running out, amid the exchange.
bool share_add_map(Ranks *ranks, const Dataset *whole, MapTally *tally, Review *review, Error *err)
{
    if (!ranks) return true;
    Arena arena = {};
    Share *shares = ARENA_NEW(&arena, Share, ranks_count(ranks), err);
    bool ok = shares != nullptr;
    for (int rank = 0; ok && rank < ranks_count(ranks); rank++) {
        shares[rank] = {*tally, *review};
        ok = receive_tally(ranks, rank, &shares[rank].tally, &arena, err) &&
             receive_review(ranks, rank, whole, &shares[rank].review, &arena, err);
    }
    for (int rank = 0; ok && rank < ranks_count(ranks); rank++)
        ok = rank == ranks_own(ranks) ||
             (map_merge(tally, &shares[rank].tally, err) && review_merge(review, &shares[rank].review, err));
    if (!ok) ranks_abort(ranks, err);
    arena_free(&arena);
    return ok;
}

void share_add_accuracy(Ranks *ranks, Accuracy *accuracy)
{
    for (int *count : {&accuracy->images, &accuracy->first, &accuracy->among_top}) *count = ranks_total(ranks, *count);
}
