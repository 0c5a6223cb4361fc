#include "train/validation.h"

#include <stdio.h>

#include "base/system.h"

constexpr int DEFAULT_EPOCHS = 4, LEAST_ITERATIONS = 100;
constexpr double MOST_SHARE_OF_TIME = 0.1;

bool validation_read(Validation *v, const DataFile *data, const DatasetRules *rules, Pool *pool, Arena *arena,
                     Error *err)
{
    bool own_list = data->valid.value != nullptr;
    if (!own_list) warn("%s has no `valid` list, so -map scores the training images", data->path);
    DatasetRules all_boxes = *rules;
    all_boxes.max_truths = 0;
    v->names = rules->names;
    return dataset_read(data, own_list ? "valid" : "train", own_list ? data->valid : data->train, &all_boxes, pool,
                        arena, &v->dataset, err) &&
           dataset_read_difficult(data, &v->dataset, &all_boxes, pool, arena, &v->difficult, err);
}

size_t validation_reserve(const Network *net)
{
    EngineSizes sizes = engine_param_sizes(net, TYPE_F16);
    return engine_bytes(&sizes);
}

bool validation_open(Validation *v, const Network *net, const TrainOptions *options, const Engine *trainer,
                     StoreOptions rooms, int epoch, Error *err)
{
    const Settings *settings = &net->settings;
    int epochs = options->map_epochs ? options->map_epochs : DEFAULT_EPOCHS, batch = settings_batch(settings);
    v->net = net;
    v->options = {options->iou_thresh, options->thresh, 0, &v->difficult};
    v->every = clamp_int((int64_t)epochs * epoch / batch, LEAST_ITERATIONS, INT32_MAX / 2);
    v->next = max_int(clamp_int((int64_t)(net->seen / batch) + v->every, 0, INT32_MAX), settings->schedule.burn_in);
    v->paced = !options->map_epochs;

    Device *device = trainer->device;
    rooms.channels = settings->channels;
    rooms.skip_bad = options->skip_bad;
    rooms.request_size = min_int(detector_usual_batch(device), v->dataset.count);
    int fitting = store_fitting_request_size(
        &v->dataset, &rooms, device->hardware.backend == BACKEND_GPU ? rooms.device_room : rooms.host_room);

    // bf16 is for gradients; `detector map` would score these weights in fp16.
    DetectorOptions detector = {options->precision == PRECISION_BF16 ? PRECISION_DEFAULT : options->precision, fitting,
                                settings->augmentation.letter_box, trainer};
    if (!(v->detector = detector_open(net, device, &detector, err))) return false;
    rooms.request_size = detector_batch(v->detector);
    v->store = store_open(device, &v->dataset, &rooms, err);
    return v->store != nullptr;
}

void validation_close(Validation *v)
{
    store_close(v->store);
    detector_close(v->detector);
}

bool validation_due(const Validation *v, int iteration)
{
    if (!v->store) return false;
    return iteration == v->net->settings.schedule.max_batches ||
           (iteration >= v->next && seconds_now() >= v->not_before);
}

bool validation_run(Validation *v, const float *params, int iteration, bool *best, Error *err)
{
    double start = seconds_now();
    Arena arena = {};
    MapResult result;
    bool ok = detector_set_params(v->detector, params, err) &&
              evaluate_map(v->detector, v->store, &v->dataset, v->net->classes, &v->options, &arena, &result, err);
    double end = seconds_now();
    v->next = clamp_int((int64_t)iteration + v->every, 0, INT32_MAX);
    v->not_before = v->paced ? start + (end - start) / MOST_SHARE_OF_TIME : 0;
    *best = ok && result.map >= v->best;
    if (*best) v->best = result.map;
    if (ok) {
        map_print(&result, &v->options, v->names);
        printf(" mean_average_precision (mAP@%.2f) = %f \n", v->options.iou_thresh, result.map);
        fflush(stdout);
        note("Scored %d images in %.3f seconds; the best mAP so far is %.2f %%", v->dataset.count, end - start,
             100 * v->best);
    }
    arena_free(&arena);
    return ok;
}
