#include "model/shipped_files.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

const char *shipped_path(const char *file, Arena *arena, Error *err)
{
    char folder[PATH_MAX] = "";
    Dl_info symbol;
    link_map *library = nullptr;  // the program itself has no name
    if (dladdr1((void *)shipped_path, &symbol, (void **)&library, RTLD_DL_LINKMAP) && *library->l_name)
        dlinfo(library, RTLD_DI_ORIGIN, folder);
    else if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0)
        *strrchr(folder, '/') = 0;
    for (const char *place : {"", "../share/darknet/", "../../share/darknet/", "../../"}) {
        const char *path = arena_printf(arena, err, "%s/%s%s", folder, place, file);
        if (!path || file_exists(path)) return path;
    }
    return arena_printf(arena, err, "%s/%s", folder, file);
}

static void fail_unknown_model(const char *model, Arena *arena, Error *err)
{
    const char *any = shipped_path("cfg/demo.cfg", arena, err), *names = "";
    int length = any ? (int)(path_name(any) - any) : 0;
    const char *pattern = any ? arena_printf(arena, err, "%.*s*.cfg", length, any) : nullptr;
    glob_t found = {};
    if (pattern) glob(pattern, 0, nullptr, &found);
    for (size_t i = 0; names && i < found.gl_pathc; i++) {
        const char *name = path_name(found.gl_pathv[i]);
        names = arena_printf(arena, err, "%s%s%.*s", names, i ? ", " : "", (int)(path_extension(name) - name), name);
    }
    globfree(&found);
    if (pattern && names)
        fail_as(err, ERROR_NOT_FOUND,
                "%s: there is no such file, and the models in %.*s are: %s\n  the families yolov5u, yolov8, yolo11 and "
                "yolo26 take a scale from n, s, m, l and x, as in yolo11s or yolov5su",
                text_show(model).text, length - 1, any, *names ? names : "none; give the path of a cfg");
}

static const char *cfg_path(const char *name, int length, const char *suffix, Arena *arena, Error *err)
{
    const char *file = arena_printf(arena, err, "cfg/%.*s%s.cfg", length, name, suffix);
    return file ? shipped_path(file, arena, err) : nullptr;
}

// Null if the file is missing or has no scales.
static const char *with_scale(const char *path, char scale, Arena *arena, Error *err)
{
    constexpr char KEY[] = "\nmodel_scale=";
    constexpr size_t MAX_BYTES = 64 << 10;
    FILE *file = fopen(path, "re");
    if (!file) return nullptr;
    char *text = ARENA_NEW(arena, char, MAX_BYTES + 2, err);
    bool whole = text && fread(text, 1, MAX_BYTES, file) > 0 && feof(file);
    fclose(file);
    char *key = whole ? strstr(text, KEY) : nullptr;
    if (key) key[strlen(KEY)] = scale;
    return key ? text : nullptr;
}

bool shipped_find_cfg(const char *name, Arena *arena, ShippedCfg *cfg, Error *err)
{
    int length = (int)strlen(name) - (strcmp(path_extension(name), ".cfg") == 0 ? 4 : 0);
    *cfg = {cfg_path(name, length, "", arena, err), nullptr};
    if (!cfg->path || file_exists(cfg->path)) return cfg->path != nullptr;
    const char *suffix = length > 0 && name[length - 1] == 'u' ? "u" : "";
    int scale_at = length - (int)strlen(suffix) - 1;
    if (scale_at > 0 && strchr("nsmlx", name[scale_at]) && (cfg->path = cfg_path(name, scale_at, suffix, arena, err)))
        cfg->scaled_text = with_scale(cfg->path, name[scale_at], arena, err);
    if (!cfg->scaled_text) fail_unknown_model(name, arena, err);
    return cfg->scaled_text != nullptr;
}
