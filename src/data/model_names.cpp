#include "data/model_names.h"

#include <dirent.h>
#include <string.h>

#include <algorithm>

#include "base/file.h"
#include "base/text.h"
#include "data/datafile.h"
#include "data/names_file.h"

// Training never gives weights such a name: it adds _final, _best, _last or a number to the cfg's.
static bool is_published_for_coco(const Network *net, const char *weights)
{
    constexpr int COCO_CLASSES = 80;
    static const char *const MODELS[] = {
        "yolov2",
        "yolov2-tiny",
        "yolov3",
        "yolov3-spp",
        "yolov3-tiny",
        "yolov3-tiny-prn",
        "yolov4",
        "yolov4-tiny",
        "yolov4-csp",
        "yolov4-csp-swish",
        "yolov4-csp-x-swish",
        "yolov4x-mish",
        "yolov4-p5",
        "yolov4-p6",
        "yolov7",
        "yolov7-tiny",
        "yolov7x",
    };
    const char *name = path_name(weights);
    size_t length = path_extension(name) - name;
    auto matches = [=](const char *model) { return strlen(model) == length && strncmp(model, name, length) == 0; };
    return net->classes == COCO_CLASSES && std::any_of(MODELS, MODELS + COUNT_OF(MODELS), matches);
}

// Null unless the cfg's folder holds one cfg and one file of names.
static const char *only_names_file(const char *cfg, Arena *arena, Error *err)
{
    const char *folder = path_folder(cfg, arena, err), *path = nullptr;
    DIR *listing = folder ? opendir(folder) : nullptr;
    if (!listing) return nullptr;
    int cfgs = 0, files = 0;
    while (const dirent *entry = readdir(listing)) {
        if (*entry->d_name == '.') continue;
        cfgs += path_has_extension(entry->d_name, {".cfg"});
        if (path_has_extension(entry->d_name, {".names"}) && ++files == 1)
            path = arena_printf(arena, err, "%.*s%s", (int)(path_name(cfg) - cfg), cfg, entry->d_name);
    }
    closedir(listing);
    return cfgs == 1 && files == 1 ? path : nullptr;
}

// Such a file may as well have nothing to do with the model, so its errors are not the model's.
static bool take_only_names_file(const Network *net, Arena *arena, ModelNames *found)
{
    Error ignored = {};
    NameList list;
    const char *path = only_names_file(net->cfg, arena, &ignored);
    if (!path || !names_file_read(path, arena, &list, &ignored) || list.count != net->classes) return false;
    *found = {path, list.names};
    return true;
}

bool model_names_read(const Network *net, NameSources sources, Arena *arena, ModelNames *found, Error *err)
{
    *found = {};
    const char *beside = arena_printf(arena, err, "%.*s.names", (int)(path_extension(net->cfg) - net->cfg), net->cfg);
    if (!beside) return false;
    if (sources.given && !file_exists(sources.given))
        return fail(err, "-names %s: there is no such file", text_show(sources.given).text);
    if (sources.given)
        found->file = sources.given;
    else if (file_exists(beside))
        found->file = beside;
    else if (is_published_for_coco(net, sources.weights) && file_exists(sources.coco))
        found->file = sources.coco;
    else if (!take_only_names_file(net, arena, found))
        note("There is no %s, so the model's classes are known only by their numbers", text_show(beside).text);
    if (found->file && found->file != sources.given)
        note("The model's class names are those of %s", text_show(found->file).text);
    if (found->names) return true;
    DataFile data = {};
    data.path = net->cfg;
    data.names.value = found->file;
    return names_read(&data, {net->classes, net->cfg, net->classes_line}, arena, &found->names, err);
}
