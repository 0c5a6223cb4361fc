#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/shell_quote.h"
#include "cli/shipped_files.h"
#include "project/init.h"

static void fail_model(const char *model, Arena *arena, Error *err)
{
    const char *home = shipped_folder("cfg/demo.cfg", arena, err);
    const char *pattern = home ? arena_printf(arena, err, "%scfg/*.cfg", home) : nullptr, *names = "";
    glob_t found = {};
    if (!pattern) return;
    glob(pattern, 0, nullptr, &found);
    for (size_t i = 0; names && i < found.gl_pathc; i++) {
        const char *name = path_name(found.gl_pathv[i]);
        names = arena_printf(arena, err, "%s%s%.*s", names, i ? ", " : "", (int)(path_extension(name) - name), name);
    }
    globfree(&found);
    if (names)
        fail(err, "-model %s: there is no such file, and the models in %scfg are: %s", text_show(model).text,
             text_show(home).text, *names ? names : "none; give the path of a cfg");
}

// A file, or else one of ours, with or without ".cfg".
static const char *find_model(const char *model, Arena *arena, Error *err)
{
    if (file_exists(model) && !folder_exists(model)) return model;
    const char *file = arena_printf(arena, err, "cfg/%s%s", model, strcmp(path_extension(model), ".cfg") ? ".cfg" : "");
    const char *home = file ? shipped_folder(file, arena, err) : nullptr;
    const char *path = home ? arena_printf(arena, err, "%s%s", home, file) : nullptr;
    if (!path || file_exists(path)) return path;
    fail_model(model, arena, err);
    return nullptr;
}

static void print_next_steps(const Arguments *arguments, Arena *arena, Error *err)
{
    const char *out = arguments->operands[1], *slash = out[strlen(out) - 1] == '/' ? "" : "/";
    auto print_file = [&](const char *name) {
        if (const char *path = arena_printf(arena, err, "%s%s%s", out, slash, name)) print_shell_word(path);
    };
    fflush(stdout);
    fputs("\nTo train, and then to export:\n ", stderr);
    print_shell_word(arguments->words[0]);
    fputs(" detector train", stderr);
    print_file("model.data");
    print_file("model.cfg");
    fprintf(stderr, " -map%s\n ", arguments->skip_bad ? " -skip_bad" : "");
    print_shell_word(arguments->words[0]);
    fputs(" export", stderr);
    print_file("model.cfg");
    print_file("backup/model_final.weights");
    fputs(" model.onnx\n", stderr);
}

bool run_detector_init(const Arguments *arguments, Error *err)
{
    Arena arena = {};
    InitOptions options = {};
    options.dataset = arguments->operands[0];
    options.out = arguments->operands[1];
    options.cfg = find_model(arguments->model, &arena, err);
    options.weights = arguments->weights;
    options.coco_names = shipped_coco_names(&arena, err);
    options.seed = (uint64_t)arguments->seed;
    options.skip_bad = arguments->skip_bad;
    options.w = arguments->width;
    options.h = arguments->height;
    if (options.weights && !file_exists(options.weights))
        fail(err, "-weights %s: there is no such file", text_show(options.weights).text);
    Pool *pool = failed(err) ? nullptr : pool_open(arguments->threads, err);
    if (pool && init_detector(&options, pool, err)) print_next_steps(arguments, &arena, err);
    if (pool) pool_close(pool);
    arena_free(&arena);
    return !failed(err);
}
