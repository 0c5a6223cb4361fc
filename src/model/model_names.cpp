#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "data/names_file.h"
#include "model/model.h"
#include "model/shipped_files.h"

// Training never gives weights such a name: it adds _final, _best, _last or a number to the cfg's.
static bool is_published_for_coco(const Network *net, const char *weights)
{
    constexpr int COCO_CLASSES = 80;
    constexpr char MODELS[] = " yolov2 yolov2-tiny yolov3 yolov3-spp yolov3-tiny yolov3-tiny-prn yolov4 yolov4-tiny "
                              "yolov4-csp yolov4-csp-swish yolov4-csp-x-swish yolov4x-mish yolov4-p5 yolov4-p6 "
                              "yolov7 yolov7-tiny yolov7x ";
    char word[64];
    snprintf(word, sizeof word, " %.*s ", (int)(path_extension(weights) - path_name(weights)), path_name(weights));
    return net->classes == COCO_CLASSES && strstr(MODELS, word);
}

// Null unless the cfg's folder holds one cfg and one file of names. That may as well have nothing to do with the model,
// so its errors are not the model's.
static const char *take_only_names_file(Model *model)
{
    Error ignored = {};
    const char *cfg = model->net.cfg, *folder = path_folder(cfg, &model->arena, &ignored), *path = nullptr;
    int cfgs = 0, files = 0;
    auto count = [&](const char *name) {
        cfgs += *name != '.' && path_has_extension(name, {".cfg"});
        if (*name != '.' && path_has_extension(name, {".names"}) && ++files == 1)
            path = arena_printf(&model->arena, &ignored, "%.*s%s", (int)(path_name(cfg) - cfg), cfg, name);
        return cfgs <= 1 && files <= 1;
    };
    NameList list;
    if (!folder || !folder_for_each(folder, count) || cfgs == 0 || !path ||
        !names_file_read(path, &model->arena, &list, &ignored) || list.count != model->net.classes)
        return nullptr;
    model->names = list.names;
    return path;
}

bool model_find_names(Model *model, const char *given, const char *weights, Error *err)
{
    if (!given && model->pt_names) {
        model->names = model->pt_names;
        return true;
    }
    const char *cfg = model->net.cfg, *coco = shipped_path("data/coco.names", &model->arena, err), *file = given;
    const char *beside = path_with_extension(cfg, ".names", &model->arena, err);
    if (!coco || !beside) return false;
    if (given && !file_exists(given))
        return fail_as(err, ERROR_NOT_FOUND, "-names %s: there is no such file", text_show(given).text);
    if (!file && file_exists(beside)) file = beside;
    if (!file && weights && is_published_for_coco(&model->net, weights) && file_exists(coco)) file = coco;
    if (!file && file_exists(cfg)) file = take_only_names_file(model);
    if (!file && weights)
        note("There is no %s, so the model's classes are known only by their numbers", text_show(beside).text);
    if (file && !given) note("The model's class names are those of %s", text_show(file).text);
    model->data.path = cfg;
    model->data.names.value = file;
    return model->names || names_read(&model->data, model_classes(model), &model->arena, &model->names, err);
}
