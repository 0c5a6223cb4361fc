#include "metrics/examine.h"

#include "metrics/evaluate.h"

bool examine(Inference *run, const MapOptions *options, Examination *examination, Error *err)
{
    ErrorAnalysis *analysis = &examination->analysis;
    int classes = run->model.net.classes;
    if (!analysis_begin(analysis, &run->valid, classes, options, err)) return false;
    examination->review.options = *options;
    analysis->review = &examination->review;
    analysis->per_image = ARENA_NEW(&analysis->arena, ImageMistakes, run->valid.count, err);
    if (!analysis->per_image) return false;
    MapAccumulator accumulator;
    bool ok = map_begin(&accumulator, classes, options, &analysis->arena, err) &&
              evaluate_into(run->detector, run->image_cache, &run->valid, &accumulator, analysis, err) &&
              map_finish(&accumulator, &analysis->result, err) && review_rank(&examination->review, err);
    map_free(&accumulator);
    return ok;
}

void examination_free(Examination *examination)
{
    arena_free(&examination->analysis.arena);
    arena_free(&examination->review.arena);
}
