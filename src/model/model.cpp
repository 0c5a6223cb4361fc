#include "model/model.h"

#include <string.h>

#include "base/file.h"
#include "data/classifier_labels.h"
#include "formats/onnx_export.h"
#include "formats/weights.h"
#include "model/shipped_files.h"

// A missing yolov4.cfg may have been the user's own, so it does not stand for ours.
bool model_is_by_name(const char *cfg)
{
    return *cfg && !strpbrk(cfg, "./") && !file_exists(cfg);
}

bool model_read_cfg(Model *model, const char *cfg, bool training, Error *err)
{
    const char *path = model_is_by_name(cfg) ? shipped_find_cfg(cfg, &model->arena, err) : cfg;
    if (path) path = arena_printf(&model->arena, err, "%s", path);
    return path && network_read(&model->net, path, training, err);
}

// Each reader gets an Error of its own, because some take an earlier error for theirs.
bool model_read(Model *model, const ModelRequest *r, Error *err)
{
    Error data = {}, weights = {};
    Arena *arena = &model->arena;
    model->has_net = model_read_cfg(model, r->cfg, r->training, err) &&
                     network_need_task(&model->net, r->classifier, err) &&
                     network_resize(&model->net, r->width, r->height, err);
    model->has_data = r->data && datafile_read(r->data, arena, &model->data, &data);
    if (model->has_net && r->weights) weights_load(&model->net, r->weights, WEIGHTS_ALL, &weights);
    if (model->has_net && model->has_data) {
        bool named = r->classifier
                         ? classes_read(&model->data, model_classes(model), arena, &model->labels, &model->names, &data)
                         : names_read(&model->data, model_classes(model), arena, &model->names, &data);
        if (!named) model->names = model->labels = nullptr;
    }
    if (model->has_net && !r->data) model_find_names(model, r->names, r->weights, &data);
    fail_with(err, &data);
    fail_with(err, &weights);
    return !failed(err);
}

bool model_export(const ModelRequest *request, const ExportOptions *options, const char *path, Error *err)
{
    Model model = {};
    const Network *net = &model.net;
    if (model_read(&model, request, err) && export_onnx(net, model.names, *options, path, err))
        note("Wrote %s, for images of %s and %d class%s", path,
             options->dynamic ? "any size"
                              : arena_printf(&model.arena, err, "%d x %d", net->settings.width, net->settings.height),
             net->classes, net->classes == 1 ? "" : "es");
    else if (net->classifies)
        fail(err, "  only detectors can be exported");
    model_free(&model);
    return !failed(err);
}

DatasetRules model_dataset_rules(const Model *model, bool labelled, bool skip_bad)
{
    DatasetRules rules = {};
    rules.classes = model_classes(model);
    rules.names = model->names;
    rules.labels = model->labels;
    rules.labelled = labelled;
    rules.skip_bad = skip_bad;
    return rules;
}

void model_free(Model *model)
{
    network_free(&model->net);
    arena_free(&model->arena);
}
