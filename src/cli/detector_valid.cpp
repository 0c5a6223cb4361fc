#include "cli/commands.h"
#include "cli/model.h"
#include "infer/result_files.h"
#include "metrics/evaluate.h"

static bool add_image(void *results, int sample, const Detections *found, Error *err)
{
    return results_add((Results *)results, sample, found, err);
}

static bool write_results(Model *model, const Arguments *arguments, Error *err)
{
    const DataFile *data = &model->data;
    ResultOptions options = {RESULTS_VOC,        data->results.value, arguments->out,
                             model->net.classes, model->names,        data->coco_ids.value};
    Results results;
    if (!results_format(data, &options.format, err) || !model_read_valid(model, arguments, false, err) ||
        !results_open(&results, &model->valid, &options, &model->arena, err))
        return false;
    if (!model_start_dataset(model, arguments, err) ||
        !detector_scan(model->detector, model->image_cache, model->valid.count, VALID_THRESHOLDS, add_image, &results,
                       err)) {
        results_abandon(&results);
        return false;
    }
    if (!results_commit(&results, err)) return false;
    note("Wrote %lld detections to %s%s", (long long)results.rows, results.paths[0],
         results.file_count > 1 ? " and the other classes' files beside it" : "");
    if (results.omitted)
        note("%lld more were of classes for which the images' JSON has no category", (long long)results.omitted);
    return true;
}

bool run_detector_valid(const Arguments *arguments, Error *err)
{
    Model model = {};
    bool ok = model_read(&model, arguments, err) && write_results(&model, arguments, err);
    model_close(&model);
    return ok;
}
