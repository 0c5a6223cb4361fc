// `darknet train`: init or an update of the project, the flags' changes to its cfg, and `detector train -map`.
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "dist/ranks.h"
#include "project/net_changes.h"
#include "project/update.h"

// -model and -weights count only when the folder is made. The line that resumes has them too, so it keeps them.
constexpr char ORIGIN[] = "origin.txt";

static const char *origin_line(const char *flag, const char *value, const Project *project, Error *err)
{
    return value ? arena_printf(project->arena, err, "%s %s\n", flag, path_name(value)) : "";
}

static bool write_origin(const Arguments *a, const Project *project, Error *err)
{
    const char *model = origin_line("-model", a->model, project, err);
    const char *weights = origin_line("-weights", a->weights, project, err);
    const char *path = project_file(project, ORIGIN, err);
    const char *text = failed(err) ? nullptr : arena_printf(project->arena, err, "%s%s", model, weights);
    return text && file_write(path, text, strlen(text), err);
}

static bool check_origin(const char *flag, const char *value, const Project *project, Error *err)
{
    const char *path = project_file(project, ORIGIN, err), *line = origin_line(flag, value, project, err);
    char *text = nullptr;
    size_t size;
    if (failed(err) || (file_exists(path) && !file_read(path, MIB, project->arena, &text, &size, err))) return false;
    return !value || (text && strstr(text, line)) ||
           fail(
               err,
               "%s has its model already, and `train` did not make it with %s %s; leave that out, or name a new folder",
               text_show(project->shown).text, flag, text_show(value).text);
}

static bool prepare(const Arguments *a, Project *project, Arena *arena, Error *err)
{
    InitOptions init = {a->operands[0],    a->operands[1], a->model,   a->weights, a->width, a->height,
                        (uint64_t)a->seed, a->skip_bad,    a->threads, nullptr,    nullptr};
    NetChanges changes = {a->epochs, a->batch, a->width, a->height, a->settings.items, a->settings.count};
    bool is_new = !project_exists(init.out);
    if ((is_new && !init_detector(&init, err)) || !project_open(project, init.out, arena, err)) return false;
    if (is_new) return write_origin(a, project, err) && net_changes_apply(project, &changes, err);
    DataFile data;
    Backup backup = {};
    bool ok = check_origin("-model", a->model, project, err) && check_origin("-weights", a->weights, project, err) &&
              project_settle(project, err) && datafile_read(project->data, arena, &data, err) &&
              backup_open(&backup, &data, project->cfg, arena, err) && project_update(project, &backup, &init, err) &&
              net_changes_apply(project, &changes, err);
    backup_close(&backup);
    return ok;
}

bool run_train_project(const Arguments *arguments, Error *err)
{
    if (ranks_launched() != 1)
        return fail(err, "each rank would write the folder; run `darknet detector init DATASET OUT` alone, and give "
                         "the launcher `darknet detector train OUT -map`");
    Arena arena = {};
    Project project;
    bool ok = prepare(arguments, &project, &arena, err);
    if (ok) {
        Arguments train = *arguments;
        train.operands[0] = project.data;
        train.operands[1] = project.cfg;
        train.operands[2] = train.clear ? nullptr : project_checkpoint(&project, "last", err);
        train.map = true;
        ok = !failed(err) && run_train(&train, err);
    }
    arena_free(&arena);
    return ok;
}
