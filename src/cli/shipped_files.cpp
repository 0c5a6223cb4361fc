#include "cli/shipped_files.h"

#include <limits.h>
#include <unistd.h>

#include <initializer_list>

#include "base/file.h"

const char *shipped_folder(const char *file, Arena *arena, Error *err)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) *program = 0;
    int length = (int)(path_name(program) - program);
    for (const char *place : {"", "../share/darknet/", "../../"}) {
        const char *path = arena_printf(arena, err, "%.*s%s%s", length, program, place, file);
        if (path && file_exists(path)) return arena_printf(arena, err, "%.*s%s", length, program, place);
    }
    return arena_printf(arena, err, "%.*s", length, program);
}

const char *shipped_coco_names(Arena *arena, Error *err)
{
    constexpr char NAMES[] = "data/coco.names";
    const char *home = shipped_folder(NAMES, arena, err);
    return home ? arena_printf(arena, err, "%s%s", home, NAMES) : nullptr;
}
