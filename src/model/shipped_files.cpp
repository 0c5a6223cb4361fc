#include "model/shipped_files.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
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
        fail_as(err, ERROR_NOT_FOUND, "%s: there is no such file, and the models in %.*s are: %s",
                text_show(model).text, length - 1, any, *names ? names : "none; give the path of a cfg");
}

const char *shipped_find_cfg(const char *name, Arena *arena, Error *err)
{
    if (file_exists(name) && !folder_exists(name)) return name;
    const char *file = arena_printf(arena, err, "cfg/%s%s", name, strcmp(path_extension(name), ".cfg") ? ".cfg" : "");
    const char *path = file ? shipped_path(file, arena, err) : nullptr;
    if (!path || file_exists(path)) return path;
    fail_unknown_model(name, arena, err);
    return nullptr;
}
