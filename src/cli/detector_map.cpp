#include "cli/commands.h"
#include "cli/model.h"
#include "detect/evaluate.h"

static bool measure(Model *model, const Arguments *arguments, Error *err)
{
    MapOptions options = {arguments->iou_thresh, arguments->thresh, arguments->points, &model->difficult};
    MapResult result;
    if (!model_read_valid(model, arguments, true, err) || !model_start_pass(model, arguments, err) ||
        !evaluate_map(model->detector, model->store, &model->valid, model->net.classes, &options, &model->arena,
                      &result, err))
        return false;
    map_print(&result, &options, model->names);
    return true;
}

bool run_detector_map(const Arguments *arguments, Error *err)
{
    if (arguments->points == 1) return fail(err, "-points 1: use 2 or more recalls, or 0 for the whole curve");
    Model model = {};
    bool ok = model_read(&model, arguments, err) && measure(&model, arguments, err);
    model_close(&model);
    return ok;
}
