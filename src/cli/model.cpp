#include "cli/model.h"

#include "gpu/gpu.h"
#include "net/weights.h"

constexpr int GPU_BATCH = 64, CPU_BATCH = 8;

Device *device_from_flags(const Arguments *arguments, Error *err)
{
    DeviceChoice choice = {};
    choice.cpu = arguments->nogpu || arguments->gpu < 0;
    choice.gpu = arguments->gpu_given ? arguments->gpu : -1;
    choice.threads = arguments->threads;
    choice.memory_limit = arguments->gpu_memory * MIB;
    return device_open(&choice, err);
}

static ClassCount class_count(const Network *net)
{
    return {net->classes, net->cfg, net->classes_line};
}

bool model_read(Model *model, const Arguments *arguments, Error *err)
{
    const char *data = arguments->operands[0], *cfg = arguments->operands[1], *weights = arguments->operands[2];
    bool has_net = network_read(&model->net, cfg, false, err);
    if (has_net && model->net.classes == 0)
        has_net = fail(err, "%s has no [yolo] or [region] section, so it is not a detector", cfg);
    bool has_data = datafile_read(data, &model->arena, &model->data, err);
    if (has_net && has_data) names_read(&model->data, class_count(&model->net), &model->arena, &model->names, err);
    if (has_net) weights_load(&model->net, weights, WEIGHTS_ALL, err);
    return !failed(err);
}

bool model_read_list(Model *model, const Arguments *arguments, const char *key, DataEntry entry, bool labelled,
                     Dataset *dataset, Error *err)
{
    DatasetRules rules = {};
    rules.classes = class_count(&model->net);
    rules.names = model->names;
    rules.labelled = labelled;
    rules.skip_bad = arguments->skip_bad;
    Pool *pool = pool_open(arguments->threads, err);
    if (!pool) return false;
    bool ok = dataset_read(&model->data, key, entry, &rules, pool, &model->arena, dataset, err);
    pool_close(pool);
    return ok;
}

static bool start_detector(Model *model, const Arguments *arguments, int images, Error *err)
{
    model->device = device_from_flags(arguments, err);
    if (!model->device) return false;
    DetectorOptions options = {};
    options.precision = (Precision)arguments->precision;
    options.batch = min_int(images, model->device->hardware.backend == BACKEND_GPU ? GPU_BATCH : CPU_BATCH);
    options.letter_box = arguments->letter_box || model->net.settings.augmentation.letter_box;
    model->detector = detector_open(&model->net, model->device, &options, err);
    return model->detector != nullptr;
}

bool model_start_single(Model *model, const Arguments *arguments, Error *err)
{
    return start_detector(model, arguments, 1, err);
}

bool model_start_pass(Model *model, const Arguments *arguments, Error *err)
{
    if (!start_detector(model, arguments, model->valid.count, err)) return false;
    StoreOptions options = {};
    options.channels = model->net.settings.channels;
    options.request_size = detector_batch(model->detector);
    options.single_use = true;
    options.skip_bad = arguments->skip_bad;
    model->store = store_open(model->device, &model->valid, &options, err);
    return model->store != nullptr;
}

void model_close(Model *model)
{
    if (model->store) store_close(model->store);
    if (model->detector) detector_close(model->detector);
    if (model->device) model->device->close(model->device);
    network_free(&model->net);
    arena_free(&model->arena);
}
