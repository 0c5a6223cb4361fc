#include "api/validate.h"

#include "api/options.h"
#include "api/session.h"
#include "base/c_locale.h"
#include "metrics/evaluate.h"

// What darknet_validate returns lives in its own arena.
struct OwnedMetrics {
    darknet_metrics metrics;
    Arena arena;
};

static darknet_score score_of(const ClassScore *figures, const char *name)
{
    Rates rates = map_rates(figures);
    return {name,
            figures->ap,
            rates.precision,
            rates.recall,
            figures->gt_boxes,
            figures->true_positives,
            figures->false_positives,
            {}};
}

bool metrics_from_map(const MapResult *result, const char *const *names, int images, Arena *arena,
                      darknet_metrics *metrics, Error *err)
{
    darknet_score *classes = ARENA_NEW(arena, darknet_score, result->classes, err);
    for (int c = 0; c < result->classes && !failed(err); c++)
        classes[c] = score_of(&result->per_class[c], arena_printf(arena, err, "%s", names[c]));
    ClassScore total = map_total(result);
    *metrics = {score_of(&total, nullptr), classes, result->classes, images, {}, {}};
    std::fill_n(metrics->coco, COCO_FIGURES, -1);
    return !failed(err);
}

// mAP and COCO's figures have other thresholds of confidence and NMS, so each takes a pass.
static bool measure(Inference *run, const darknet_validate_options *o, OwnedMetrics *owned, Error *err)
{
    MapOptions options = {o->iou_thresh, o->thresh, o->points, &run->difficult};
    MapResult map;
    CocoResult coco;
    if (!evaluate_map(run, &options, &map, err) || !evaluate_coco(run, &coco, err) ||
        !metrics_from_map(&map, run->model.names, run->valid.count, &owned->arena, &owned->metrics, err))
        return false;
    std::copy_n(coco.figures, COCO_FIGURES, owned->metrics.coco);
    return true;
}

darknet_metrics *darknet_validate(const char *data, const char *cfg, const char *weights,
                                  const darknet_validate_options *given)
{
    CLocale locale;
    Error err = {};
    darknet_validate_options o = options_copy(given, &err);
    Inference run = {};
    run.options = {{}, PRECISION_DEFAULT, o.letter_box != 0, o.skip_bad != 0, false, o.cancel};
    check_path(".data file", data, &err);
    check_model(cfg, weights, &err);
    options_thresholds(&o, &err);
    if (o.points != 0) CHECK_RANGE(o, points, 2, 1e6, &err);
    Arena arena = {};
    OwnedMetrics *owned = ARENA_NEW(&arena, OwnedMetrics, 1, &err);
    if (owned) owned->arena = arena;
    ModelRequest request = {data, cfg, weights, nullptr, false, false, o.width, o.height};
    bool ok = owned && options_size(o, &err) && options_device(o, &run.options.device, &run.options.precision, &err) &&
              model_read(&run.model, &request, &err) && inference_read_valid(&run, true, &err) &&
              device_take_turn([&] { return inference_start_dataset(&run, &err); }) && measure(&run, &o, owned, &err);
    device_take_turn([&] { inference_close(&run); });
    if (ok) return &owned->metrics;
    darknet_free_metrics((darknet_metrics *)owned);
    error_keep(&err);
    return nullptr;
}

void darknet_free_metrics(darknet_metrics *metrics)
{
    Arena arena = metrics ? ((OwnedMetrics *)metrics)->arena : Arena{};
    arena_free(&arena);
}
