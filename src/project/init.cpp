#include "project/init.h"

#include "base/file.h"
#include "base/text.h"
#include "project/adapt_model.h"
#include "project/adapt_tiles.h"
#include "project/error_sources.h"
#include "project/manifest.h"
#include "project/out_folder.h"
#include "project/pixel_range.h"
#include "project/recipe.h"
#include "project/start.h"
#include "project/transfer_weights.h"
#include "project/write_lists.h"
#include "train/check.h"

static bool write_cfg(const InitOptions *options, const Transfer *transfer, const Dataset *train, Collection *c,
                      const char *path, Pool *pool)
{
    CfgEditor editor = {};
    int w = options->w, h = options->h;
    bool ok = cfg_editor_begin(&editor, transfer->model, transfer->classes != nullptr, c->err);
    editor.fine_tunes = transfer_is_fine_tuning(transfer);
    if (ok) adapt_tiles(&editor, train, options->tile, &w, &h);
    ok = ok && adapt_input(&editor, train, &w, &h) && adapt_pixel_range(&editor, c, pool) &&
         adapt_heads(&editor, train, c->classes, w, h, options->seed, pool);
    if (ok) adapt_task(&editor, c->oriented);
    if (ok) adapt_to_random_layers(&editor, transfer_first_random(transfer));
    if (const char *license = transfer->model->settings.license; ok && license)
        cfg_editor_set(&editor, editor.net, "The licence of the starting weights, which an export records.", "license",
                       "%s", license);
    if (ok) recipe_apply(&editor, adapt_epoch_size(&editor, train, w, h));
    ok = ok && cfg_editor_write(&editor, path);
    arena_free(&editor.arena);
    return ok;
}

static bool fill_folder(const InitOptions *options, Transfer *transfer, Collection *c, const char *out, Pool *pool)
{
    Error *err = c->err;
    const char *cfg = arena_printf(&c->arena, err, "%s/model.cfg", out);
    const char *data = arena_printf(&c->arena, err, "%s/model.data", out);
    const char *weights = options->weights ? arena_printf(&c->arena, err, "%s/start.weights", out) : nullptr;
    const char *manifest_path = arena_printf(&c->arena, err, "%s/%s", out, MANIFEST);
    Dataset train;
    Manifest manifest;
    bool written = !failed(err) && collection_read_contents(c, pool) && lists_write(c, out) &&
                   manifest_describe(c, out, &manifest) && manifest_write(manifest_path, &manifest, err) &&
                   lists_survey(c, pool, &train, options->skip_bad) &&
                   transfer_match(transfer, c->names, c->classes, &c->arena, err) &&
                   write_cfg(options, transfer, &train, c, cfg, pool) &&
                   (!weights || transfer_write(transfer, cfg, options->seed, weights, err)) &&
                   lists_describe(c, out, weights);
    CheckOptions check = {data, cfg, options->skip_bad};
    InitSources sources = {c, options->dataset, transfer->model->cfg, options->weights, out};
    warnings_reword(cite_sources, &sources);
    if (written && !check_detector(&check, pool, err)) cite_sources(err->message, &sources);
    warnings_reword(nullptr, nullptr);
    return !failed(err) && pool_check_cancel(pool, err) && (!options->confirm || options->confirm(err));
}

static bool make_folder(const InitOptions *options, Transfer *transfer, Collection *c, OutFolder *out, Pool *pool)
{
    if (!out_folder_open(out, &c->arena, c->err)) return false;
    bool finished = fill_folder(options, transfer, c, out->path, pool);
    out_folder_close(out, finished);
    return finished || fail(c->err, "nothing was kept in %s", text_show(options->out).text);
}

// Settles the model and the weights of `options`, and reads the former.
static bool read_start(Model *model, InitOptions *options, Error *err)
{
    Start start;
    if (!start_choose(&start, options->model, options->weights, options->cancel, &model->arena, err)) return false;
    options->model = start.model;
    options->weights = start.weights;
    bool is_file = file_exists(start.model) && !folder_exists(start.model);
    if (!(is_file ? model_read_cfg : model_read_shipped)(model, start.model, false, err)) return false;
    if (start.license) model->net.settings.license = start.license;
    return network_need_detector(&model->net, err);
}

bool init_detector(const InitOptions *given, Error *err)
{
    InitOptions complete = *given, *options = &complete;
    Model model = {};
    Collection c = {};
    OutFolder out;
    Transfer transfer;
    Pool *pool = pool_open(options->threads, err);
    if (pool) pool_set_cancel(pool, options->cancel);
    bool ok = pool && read_start(&model, options, err);
    c.oriented = options->task ? options->task == INIT_OBB : model.net.task == TASK_OBB;
    ok = ok && check_task(&model.net, c.oriented, err) &&
         out_folder_choose(&out, options->out, options->dataset, &model.arena, err) &&
         transfer_begin(&transfer, &model, options->weights, options->seed, err) &&
         collection_read(&c, options->dataset, options->seed, options->skip_bad, err) &&
         make_folder(options, &transfer, &c, &out, pool);
    if (!ok && pool_cancelled(pool)) {
        *err = {};  // what was left half done may have looked wrong
        fail_as(err, ERROR_CANCELLED, "init was cancelled, and nothing was kept in %s", text_show(options->out).text);
    }
    pool_close(pool);
    arena_free(&c.arena);
    model_free(&model);
    return ok;
}
