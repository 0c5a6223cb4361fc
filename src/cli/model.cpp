#include "cli/model.h"

#include <algorithm>

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/shipped_files.h"
#include "data/classifier_labels.h"
#include "data/model_names.h"
#include "formats/weights.h"

constexpr int PIXEL_SHARE = 4;  // images on their way to the network may take a quarter of the free memory

DeviceChoice choice_from_flags(const Arguments *arguments)
{
    DeviceChoice choice = {};
    choice.cpu = arguments->nogpu || arguments->gpu < 0;
    choice.gpu = arguments->gpu_given ? arguments->gpu : -1;
    choice.threads = arguments->threads;
    choice.memory_limit = arguments->gpu_memory * MIB;
    return choice;
}

Thresholds thresholds_from_flags(const Arguments *arguments)
{
    return {arguments->thresh, NMS_THRESHOLD};
}

static Device *device_from_flags(const Arguments *arguments, Error *err)
{
    DeviceChoice choice = choice_from_flags(arguments);
    return device_open(&choice, err);
}

static ClassCount class_count(const Network *net)
{
    return {net->classes, net->cfg, net->classes_line};
}

bool model_find_names(Model *model, const char *given, const char *weights, Error *err)
{
    ModelNames found;
    const char *coco = shipped_coco_names(&model->arena, err);
    if (!coco || !model_names_read(&model->net, {given, weights, coco}, &model->arena, &found, err)) return false;
    model->data.names.value = found.file;
    model->names = found.names;
    return true;
}

static bool read_names(Model *model, Error *err)
{
    if (model->classifier)
        return classes_read(&model->data, class_count(&model->net), &model->arena, &model->labels, &model->names, err);
    return names_read(&model->data, class_count(&model->net), &model->arena, &model->names, err);
}

bool model_read(Model *model, const Arguments *arguments, Error *err)
{
    const char *data = arguments->operands[0], *cfg = arguments->operands[1], *weights = arguments->operands[2];
    bool has_net = network_read(&model->net, cfg, false, err) && network_need_task(&model->net, model->classifier, err);
    bool has_data = data && datafile_read(data, &model->arena, &model->data, err);
    if (has_net && has_data) read_names(model, err);
    if (has_net && !data) model_find_names(model, arguments->names, weights, err);
    if (has_net) weights_load(&model->net, weights, WEIGHTS_ALL, err);
    return !failed(err);
}

bool model_spares_input(const Model *model, const Arguments *arguments, const char *flag, const char *value,
                        const char *path, Error *err)
{
    const DataFile &d = model->data;
    const char *const others[] = {"/dev/stdin", d.names.value, d.train.value, d.valid.value, d.difficult.value};
    auto among = [=](const char *const *inputs, int count) {
        return std::any_of(inputs, inputs + count, [=](const char *input) { return input && file_same(input, path); });
    };
    bool read = among(arguments->operands, MAX_OPERANDS) || among(arguments->repeated, arguments->repeated_count) ||
                among(others, COUNT_OF(others));
    return !read || fail(err, "%s %s would write over the input; choose another place", flag, text_show(value).text);
}

bool model_read_valid(Model *model, const Arguments *arguments, bool labelled, Error *err)
{
    DatasetRules rules = {};
    rules.classes = class_count(&model->net);
    rules.names = model->names;
    rules.labels = model->labels;
    rules.labelled = labelled;
    rules.skip_bad = arguments->skip_bad;
    Pool *pool = pool_open(arguments->threads, err);
    if (!pool) return false;
    const DataFile *data = &model->data;
    bool ok = dataset_read(data, "valid", data->valid, &rules, pool, &model->arena, &model->valid, err);
    if (ok && labelled && !model->classifier)
        ok = dataset_read_difficult(data, &model->valid, &rules, pool, &model->arena, &model->difficult, err);
    pool_close(pool);
    return ok;
}

static bool open_detector(Model *model, const Arguments *arguments, int batch, Error *err)
{
    DetectorOptions options = {};
    options.precision = (Precision)arguments->precision;
    options.batch = batch;
    options.letter_box = arguments->letter_box;
    model->detector = detector_open(&model->net, model->device, &options, err);
    return model->detector != nullptr;
}

bool model_start_single(Model *model, const Arguments *arguments, Error *err)
{
    model->device = device_from_flags(arguments, err);
    return model->device && open_detector(model, arguments, 1, err);
}

bool model_start_dataset(Model *model, const Arguments *arguments, Error *err)
{
    Device *device = model->device = device_from_flags(arguments, err);
    if (!device) return false;
    ImageCacheOptions options = {};
    options.format = settings_pixel_format(&model->net.settings);
    options.request_size = detector_list_batch(device, model->valid.count);
    options.single_use = true;
    options.quiet = model->quiet_cache;
    options.skip_bad = arguments->skip_bad;
    size_t budget = std::min(host_memory_available(), device->available(device)) / PIXEL_SHARE;
    if (!open_detector(model, arguments, image_cache_fitting_request_size(&model->valid, &options, budget), err))
        return false;
    options.request_size = detector_batch(model->detector);
    model->image_cache = image_cache_open(device, &model->valid, &options, err);
    return model->image_cache != nullptr;
}

void model_close(Model *model)
{
    if (model->image_cache) image_cache_close(model->image_cache);
    if (model->detector) detector_close(model->detector);
    if (model->device) model->device->close(model->device);
    network_free(&model->net);
    arena_free(&model->arena);
}
