#include "train/distributed_eval.h"

#include <algorithm>

bool eval_take_shard(const Dataset *whole, const Ranks *ranks, Arena *arena, Dataset *shard, Error *err)
{
    *shard = *whole;
    shard->count = 0;
    if (!(shard->samples = ARENA_NEW(arena, Sample, whole->count / ranks_count(ranks) + 1, err))) return false;
    for (int i = ranks_index(ranks); i < whole->count; i += ranks_count(ranks))
        shard->samples[shard->count++] = whole->samples[i];
    return true;
}

// Points `*values` at a copy of rank `from`'s.
template <typename T>
static bool receive(Ranks *ranks, int from, T **values, size_t count, Arena *arena, Error *err)
{
    if (count == 0) return true;
    if (ranks_index(ranks) != from && !(*values = ARENA_NEW(arena, T, count, err))) return false;
    ranks_broadcast(ranks, from, *values, count * sizeof(T));
    return true;
}

// `accumulator` comes in as this rank's, and goes out as a view of rank `from`'s.
static bool receive_accumulator(Ranks *ranks, int from, MapAccumulator *accumulator, Arena *arena, Error *err)
{
    size_t classes = accumulator->result.classes;
    ranks_broadcast(ranks, from, &accumulator->result, sizeof accumulator->result);
    bool ok = receive(ranks, from, &accumulator->result.per_class, classes, arena, err) &&
              receive(ranks, from, &accumulator->verdicts, classes, arena, err);
    for (Verdicts *v = accumulator->verdicts; ok && v < accumulator->verdicts + classes; v++)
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

// As receive_accumulator.
static bool receive_analysis(Ranks *ranks, int from, const Dataset *whole, ErrorAnalysis *analysis, Arena *arena,
                             Error *err)
{
    ranks_broadcast(ranks, from, analysis, sizeof *analysis);
    bool ok = receive(ranks, from, &analysis->confusion, (size_t)analysis->places * analysis->places, arena, err);
    for (AnalysedImage *image = analysis->worst; ok && image < analysis->worst + analysis->worst_count; image++) {
        image->path = path_at(whole, image->position);
        ok = receive(ranks, from, &image->labels, image->label_count, arena, err) &&
             receive(ranks, from, &image->predictions, image->prediction_count, arena, err);
    }
    return ok;
}

struct Shard {
    MapAccumulator accumulator;
    ErrorAnalysis analysis;
};

// Nothing is merged until all has been sent. An error here is the host's memory running out, amid the exchange.
bool eval_reduce_map(Ranks *ranks, const Dataset *whole, MapAccumulator *accumulator, ErrorAnalysis *analysis,
                     Error *err)
{
    if (!ranks) return true;
    Arena arena = {};
    Shard *shares = ARENA_NEW(&arena, Shard, ranks_count(ranks), err);
    bool ok = shares != nullptr;
    for (int rank = 0; ok && rank < ranks_count(ranks); rank++) {
        shares[rank] = {*accumulator, *analysis};
        ok = receive_accumulator(ranks, rank, &shares[rank].accumulator, &arena, err) &&
             receive_analysis(ranks, rank, whole, &shares[rank].analysis, &arena, err);
    }
    for (int rank = 0; ok && rank < ranks_count(ranks); rank++)
        ok = rank == ranks_index(ranks) || (map_merge(accumulator, &shares[rank].accumulator, err) &&
                                            analysis_merge(analysis, &shares[rank].analysis, err));
    if (!ok) ranks_abort(ranks, err);
    arena_free(&arena);
    return ok;
}

bool eval_reduce_sweep(Ranks *ranks, IouSweep *sweep, Error *err)
{
    if (!ranks) return true;
    Arena arena = {};
    size_t own = sweep->count;
    bool ok = true;
    for (int rank = 0; ok && rank < ranks_count(ranks); rank++) {
        SweptDetection *theirs = sweep->detections;
        size_t count = own;
        ranks_broadcast(ranks, rank, &count, sizeof count);
        ok = receive(ranks, rank, &theirs, count, &arena, err);
        for (size_t i = 0; ok && rank != ranks_index(ranks) && i < count; i++)
            ok = arena_append(&sweep->arena, &sweep->detections, &sweep->count, theirs[i], err);
        arena_free(&arena);
    }
    if (!ok) ranks_abort(ranks, err);
    return ok;
}

void eval_reduce_accuracy(Ranks *ranks, Accuracy *accuracy)
{
    for (int *count : {&accuracy->images, &accuracy->first, &accuracy->among_top})
        *count = allreduce_sum(ranks, *count);
}
