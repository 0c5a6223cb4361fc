#include "base/atomic_folder.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "data/names_file.h"
#include "formats/pt_model.h"
#include "formats/weights.h"

static bool check_free(const char *name, Arena *arena, Error *err)
{
    for (const char *extension : {".cfg", ".weights", ".names"})
        if (const char *path = arena_printf(arena, err, "%s%s", name, extension); path && file_exists(path))
            fail(err, "%s exists; remove it, or choose another name", text_show(path).text);
    return !failed(err);
}

static bool write_text(const char *path, const char *text, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    fputs(text, file.stream);
    return atomic_commit(&file, err);
}

static bool write_files(const char *name, Network *net, const PtModel *model, Error *err)
{
    AtomicFolder folder;
    const char *where = path_folder(name, &net->arena, err);
    if (!where || !atomic_folder_open(&folder, where, err)) return false;
    auto aside = [&](const char *extension) {
        return arena_printf(&net->arena, err, "%s/%s%s", folder.aside, path_name(name), extension);
    };
    const char *cfg = aside(".cfg"), *weights = aside(".weights"), *names = aside(".names");
    bool ok = check_free(name, &net->arena, err) && write_text(cfg, model->cfg_text, err) &&
              weights_save(net, net->params, 0, net->layer_count, weights, err) &&
              names_file_write(names, model->names, net->classes, err) && atomic_folder_commit(&folder, err);
    atomic_folder_abandon(&folder);
    return ok;
}

bool run_import(const Arguments *arguments, Error *err)
{
    const char *name = arguments->operands[1];
    Network net;
    PtModel model;
    bool ok = pt_model_read(arguments->operands[0], &net, &model, err) && write_files(name, &net, &model, err);
    if (ok) {
        note("Wrote %s.cfg, %s.weights and %s.names, for images of %d x %d and %d class%s", name, name, name,
             net.settings.width, net.settings.height, net.classes, net.classes == 1 ? "" : "es");
        note("The weights keep their licence: %s", net.settings.license);
    }
    network_free(&net);
    return ok;
}
