#include "cli/commands.h"
#include "cli/from_flags.h"
#include "metrics/evaluate.h"

bool run_detector_map(const Arguments *arguments, Error *err)
{
    if (arguments->coco && arguments->map_rule_given)
        warn("-points, -thresh and -iou_thresh have no effect with -coco, which follows COCO's rules");
    Inference run = {};
    MapOptions options = {arguments->iou_thresh, arguments->thresh, arguments->points, &run.difficult};
    MapResult map;
    CocoResult coco;
    bool ok = inference_from_flags(&run, arguments, err) && inference_read_valid(&run, true, err) &&
              inference_start_dataset(&run, err) &&
              (arguments->coco ? evaluate_coco(&run, &coco, err) : evaluate_map(&run, &options, &map, err));
    if (ok && arguments->coco) coco_print(&coco);
    if (ok && !arguments->coco) {
        map_print(&map, &options, run.model.names);
        map_print_details(&map, &options, run.model.names);
    }
    inference_close(&run);
    return ok;
}
