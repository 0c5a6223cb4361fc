#include "cli/commands.h"
#include "cli/model.h"
#include "detect/evaluate.h"
#include "detect/results.h"

static bool add_image(void *results, int sample, const Detections *found, Error *)
{
    results_add((Results *)results, sample, found);
    return true;
}

static bool write_results(Model *model, const Arguments *arguments, Error *err)
{
    ResultOptions options = {RESULTS_VOC, model->data.results.value, arguments->out, model->net.classes, model->names};
    Results results;
    if (!results_format(&model->data, &options.format, err) || !model_read_valid(model, arguments, false, err) ||
        !results_open(&results, &model->valid, &options, &model->arena, err))
        return false;
    if (!model_start_pass(model, arguments, err) ||
        !detector_scan(model->detector, model->store, model->valid.count, VALID_THRESHOLDS, add_image, &results, err)) {
        results_abandon(&results);
        return false;
    }
    if (!results_commit(&results, err)) return false;
    note("Wrote %lld detections to %s%s", (long long)results.rows, results.files[0].path,
         results.file_count > 1 ? " and the other classes' files beside it" : "");
    return true;
}

bool run_detector_valid(const Arguments *arguments, Error *err)
{
    Model model = {};
    bool ok = model_read(&model, arguments, err) && write_results(&model, arguments, err);
    model_close(&model);
    return ok;
}
