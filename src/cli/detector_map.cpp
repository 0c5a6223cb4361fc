#include "cli/commands.h"
#include "cli/model.h"
#include "metrics/evaluate.h"

static bool measure_map(Model *model, const Arguments *arguments, Error *err)
{
    MapOptions options = {arguments->iou_thresh, arguments->thresh, arguments->points, &model->difficult};
    MapResult result;
    if (!evaluate_map(model->detector, model->image_cache, &model->valid, model->net.classes, &options, &model->arena,
                      &result, err))
        return false;
    map_print(&result, &options, model->names);
    map_print_details(&result, &options, model->names);
    return true;
}

static bool measure_coco(Model *model, Error *err)
{
    CocoResult result;
    if (!evaluate_coco(model->detector, model->image_cache, &model->valid, &model->difficult, model->net.classes,
                       &result, err))
        return false;
    coco_print(&result);
    return true;
}

bool run_detector_map(const Arguments *arguments, Error *err)
{
    if (arguments->coco && arguments->map_rule_given)
        warn("-points, -thresh and -iou_thresh have no effect with -coco, which follows COCO's rules");
    Model model = {};
    bool ok = model_read(&model, arguments, err) && model_read_valid(&model, arguments, true, err) &&
              model_start_dataset(&model, arguments, err) &&
              (arguments->coco ? measure_coco(&model, err) : measure_map(&model, arguments, err));
    model_close(&model);
    return ok;
}
