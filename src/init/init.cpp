#include "init/init.h"

#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "init/adapt.h"
#include "init/lists.h"
#include "init/recipe.h"
#include "net/weights.h"
#include "train/check.h"

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder) return false;
    const dirent *entry;
    while ((entry = readdir(folder)) && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)) continue;
    closedir(folder);
    return !entry;
}

// By the nearest of its parents that exists, since it may not itself. `out` is absolute.
static bool lies_within(const char *out, const char *folder)
{
    char part[PATH_MAX], inner[PATH_MAX], outer[PATH_MAX];
    snprintf(part, sizeof part, "%s", out);
    while (*part && !realpath(part, inner)) *strrchr(part, '/') = 0;
    if (!*part || !realpath(folder, outer)) return false;
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && (inner[length] == '/' || !inner[length]);
}

static bool check_out(const InitOptions *options, const char *out, Error *err)
{
    ShownText shown = text_show(options->out);
    if (strpbrk(out, "\r\n")) return fail(err, "%s: a .data file cannot hold a path with a line break", shown.text);
    if (lies_within(out, options->dataset))
        return fail(err, "%s lies within the data set, which is never changed; name a folder outside it", shown.text);
    return !file_exists(out) || is_empty_folder(out) ||
           fail(err, "%s exists and is not an empty folder; name a new one", shown.text);
}

// Links are not followed, so only what this run has made goes.
static void empty_folder(const char *path)
{
    constexpr int OPEN_FOLDERS = 8;
    char real[PATH_MAX];
    auto remove_below = [](const char *entry, const struct stat *, int, FTW *at) {
        return at->level ? remove(entry) : 0;
    };
    if (realpath(path, real)) nftw(real, remove_below, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static bool write_cfg(const InitOptions *options, const Network *model, Collection *c, const char *path, Pool *pool)
{
    Dataset train;
    Draft d = {};
    int w = options->w, h = options->h;
    bool ok = lists_survey(c, pool, &train) && draft_begin(&d, model, c->err) && adapt_input(&d, &train, &w, &h) &&
              adapt_heads(&d, &train, c->classes, w, h, options->seed, pool);
    if (ok && !options->weights) adapt_to_random_start(&d);
    if (ok) recipe_apply(&d, train.count);
    ok = ok && draft_write(&d, path);
    arena_free(&d.arena);
    return ok;
}

static bool read_weights(const InitOptions *options, Network *net, Error *err)
{
    return weights_load(net, options->weights, WEIGHTS_SOME, err) ||
           fail(err, "  the model is %s; with -weights, give the cfg that they were made for as -model",
                text_show(options->cfg).text);
}

// The copy suits the new cfg and has seen no images, so that Darknet can start from it too.
static bool write_weights(const InitOptions *options, const char *cfg, const char *path, Error *err)
{
    Network net = {};
    bool ok = network_read(&net, cfg, false, err) && network_init_params(&net, options->seed, err) &&
              read_weights(options, &net, err) && weights_save(&net, net.params, 0, net.layers_loaded, path, err);
    network_free(&net);
    return ok;
}

static bool fill_folder(const InitOptions *options, const Network *model, Collection *c, const char *out, Pool *pool)
{
    Error *err = c->err;
    const char *cfg = arena_printf(&c->arena, err, "%s/model.cfg", out);
    const char *data = arena_printf(&c->arena, err, "%s/model.data", out);
    const char *weights = options->weights ? arena_printf(&c->arena, err, "%s/start.weights", out) : nullptr;
    CheckOptions check = {data, cfg, options->skip_bad};
    return !failed(err) && lists_write(c, out) && write_cfg(options, model, c, cfg, pool) &&
           (!weights || write_weights(options, cfg, weights, err)) && lists_describe(c, out, weights) &&
           check_detector(&check, pool, err);
}

static bool make_folder(const InitOptions *options, const Network *model, Collection *c, const char *out, Pool *pool)
{
    bool existed = file_exists(out);
    if (!folder_prepare(out, c->err)) return false;
    // A path such as new/.. may have come to name a folder that has files.
    if (!check_out(options, out, c->err)) return false;
    if (fill_folder(options, model, c, out, pool)) return true;
    empty_folder(out);
    if (!existed) rmdir(out);
    return fail(c->err, "nothing was kept in %s", text_show(options->out).text);
}

bool init_detector(const InitOptions *options, Pool *pool, Error *err)
{
    Network model = {};
    Collection c = {};
    bool ok = network_read(&model, options->cfg, false, err) && network_need_detector(&model, err);
    const char *out = ok ? path_absolute(options->out, &model.arena, err) : nullptr;
    ok = out && check_out(options, out, err) &&
         collection_read(&c, options->dataset, options->seed, options->skip_bad, err) &&
         make_folder(options, &model, &c, out, pool);
    arena_free(&c.arena);
    network_free(&model);
    return ok;
}
