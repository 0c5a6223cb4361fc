#include "cli/commands.h"
#include "cli/from_flags.h"
#include "metrics/evaluate.h"

static bool measure_map(Inference *run, const Arguments *arguments, Error *err)
{
    MapOptions options = {arguments->iou_thresh, arguments->thresh, arguments->points, &run->difficult};
    MapResult result;
    if (!evaluate_map(run->detector, run->image_cache, &run->valid, run->model.net.classes, &options, &run->model.arena,
                      &result, err))
        return false;
    map_print(&result, &options, run->model.names);
    map_print_details(&result, &options, run->model.names);
    return true;
}

static bool measure_coco(Inference *run, Error *err)
{
    CocoResult result;
    if (!evaluate_coco(run->detector, run->image_cache, &run->valid, &run->difficult, run->model.net.classes, &result,
                       err))
        return false;
    coco_print(&result);
    return true;
}

bool run_detector_map(const Arguments *arguments, Error *err)
{
    if (arguments->coco && arguments->map_rule_given)
        warn("-points, -thresh and -iou_thresh have no effect with -coco, which follows COCO's rules");
    Inference run = {};
    bool ok = inference_from_flags(&run, arguments, err) && inference_read_valid(&run, true, err) &&
              inference_start_dataset(&run, err) &&
              (arguments->coco ? measure_coco(&run, err) : measure_map(&run, arguments, err));
    inference_close(&run);
    return ok;
}
