#include "project/start.h"

#include "base/file.h"
#include "base/text.h"
#include "formats/resnet_weights.h"
#include "model/model.h"
#include "model/published_weights.h"
#include "project/project.h"

// The first is the most accurate from random weights of those that docs/recipe.md compares. A .weights file
// does not say which model it is for.
constexpr char DEFAULT_MODEL[] = "yolo11s", DEFAULT_DARKNET_MODEL[] = "yolov7-tiny";

// By the file's name without its folder and its extension.
static bool is_named_as_published(const char *path, Arena *arena, PublishedWeights *published, Error *err)
{
    const char *stem = path_stem(path, arena, err);
    return stem && published_find(stem, arena, published, err);
}

// A missing yolo11n.pt may have been the user's own, so it does not stand for the published one.
static bool fail_missing(const char *weights, Arena *arena, Error *err)
{
    fail_as(err, ERROR_NOT_FOUND, "-weights %s: there is no such file", text_show(weights).text);
    if (PublishedWeights published; is_named_as_published(weights, arena, &published, err))
        return fail(err, "  to download the published weights, write -weights %s", published.name);
    return !strpbrk(weights, "./") && fail(err, "  these can be downloaded: %s", PUBLISHED_NAMES);
}

static bool find_weights(Start *start, const volatile int *cancel, Arena *arena, Error *err)
{
    const char *given = start->weights;
    PublishedWeights published;
    if (!given || (file_exists(given) && !folder_exists(given))) return true;
    if (!published_find(given, arena, &published, err)) return file_exists(given) || fail_missing(given, arena, err);
    if (!(start->weights = published_fetch(&published, cancel, arena, err))) return false;
    if (model_is_pt(start->weights)) return true;
    start->license = published.license;
    note("The weights of %s keep their licence: %s", given, published.license);
    return true;
}

// The cfg of the project in whose backup folder the checkpoint lies; null if there is none.
static const char *own_cfg(const char *weights, Arena *arena, Error *err)
{
    const char *backup = path_folder(weights, arena, err);
    const char *folder = backup ? arena_printf(arena, err, "%s/..", backup) : nullptr;
    bool is_checkpoint = folder && project_exists(folder) && stem_of(weights).rfind("model_", 0) == 0;
    return is_checkpoint ? arena_printf(arena, err, "%s/model.cfg", folder) : nullptr;
}

// Null after an error.
static const char *model_for(const char *weights, Arena *arena, Error *err)
{
    if (!weights) return DEFAULT_MODEL;
    if (model_is_pt(weights)) return weights;
    if (model_is_safetensors(weights)) return resnet_weights_model(weights, err);
    if (const char *cfg = own_cfg(weights, arena, err)) return cfg;
    PublishedWeights published;
    return is_named_as_published(weights, arena, &published, err) ? published.name : DEFAULT_DARKNET_MODEL;
}

// A .pt is both a model and its weights, whichever of the two it was given as.
bool start_choose(Start *start, const char *model, const char *weights, const volatile int *cancel, Arena *arena,
                  Error *err)
{
    *start = {model, weights, nullptr};
    if (!find_weights(start, cancel, arena, err)) return false;
    if (!model && !(start->model = model_for(start->weights, arena, err))) return false;
    if (model_pt_is_variant(start->weights, start->model)) start->model = start->weights;
    if (!weights && model_is_pt(model)) start->weights = model;
    return true;
}
