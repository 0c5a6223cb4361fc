#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/model.h"
#include "train/train.h"

static void require_file(const char *path, const char *role, Error *err)
{
    if (path && !file_exists(path)) fail(err, "%s: there is no such %s file", text_show(path).text, role);
}

bool run_detector_train(const Arguments *arguments, Error *err)
{
    TrainOptions options = {};
    options.data = arguments->operands[0];
    options.cfg = arguments->operands[1];
    options.weights = arguments->operands[2];
    options.clear = arguments->clear;
    options.seed_given = arguments->seed_given;
    options.seed = (uint64_t)arguments->seed;
    options.precision = (Precision)arguments->precision;
    options.skip_bad = arguments->skip_bad;
    options.cache_limited = arguments->cache_given;
    options.cache_limit = arguments->cache * MIB;
    options.map = arguments->map;
    options.map_epochs = arguments->map_epochs;
    options.iou_thresh = arguments->iou_thresh;
    options.thresh = arguments->thresh;
    options.benchmark_layers = arguments->benchmark_layers;

    require_file(options.data, ".data", err);
    require_file(options.cfg, "cfg", err);
    require_file(options.weights, "weights", err);
    Device *device = failed(err) ? nullptr : device_from_flags(arguments, err);
    if (!device) return false;
    bool ok = train_detector(&options, device, err);
    device->close(device);
    return ok;
}
