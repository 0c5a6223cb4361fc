#include "project/project.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

bool project_exists(const char *folder)
{
    auto has = [=](const char *name) {
        char path[PATH_MAX];
        return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path && file_exists(path);
    };
    return *folder && has("model.cfg") && has("model.data") && !has(".unfinished");
}

const char *project_file(const Project *project, const char *name, Error *err)
{
    bool has_slash = project->shown[strlen(project->shown) - 1] == '/';
    return arena_printf(project->arena, err, "%s%s%s", project->shown, has_slash ? "" : "/", name);
}

// What follows `key =` in a line of a .data file; null in another key's line.
static const char *value_of(const char *line, const char *key)
{
    if (strncmp(line, key, strlen(key)) != 0) return nullptr;
    const char *sign = line + strlen(key) + strspn(line + strlen(key), " \t");
    return *sign == '=' ? sign + 1 + strspn(sign + 1, " \t") : nullptr;
}

// The rest of `path`, from its slash on; null if it is not in the folder.
static const char *below(const char *path, std::string_view folder)
{
    bool inside = strncmp(path, folder.data(), folder.size()) == 0 && path[folder.size()] == '/';
    return inside ? path + folder.size() : nullptr;
}

// For a project whose `names` the user has led elsewhere: the folder of both `train` and `backup`, if it has such too.
static const char *home_by_list(const Project *p, const char *train, const char *backup, Error *err)
{
    if (!train || !backup || *train != '/' || strcmp(path_name(train), "train.txt") != 0) return nullptr;
    const char *home = arena_printf(p->arena, err, "%.*s", (int)(path_name(train) - train - 1), train);
    const char *inner = home ? below(backup, home) : nullptr;
    const char *own_list = project_file(p, "train.txt", err), *own = inner ? project_file(p, inner + 1, err) : nullptr;
    return own_list && own && file_exists(own_list) && folder_exists(own) ? home : nullptr;
}

bool project_open(Project *p, const char *folder, Arena *arena, Error *err)
{
    *p = {arena, folder, path_absolute(folder, arena, err), nullptr, nullptr, nullptr, nullptr};
    p->cfg = project_file(p, "model.cfg", err);
    p->data = project_file(p, "model.data", err);
    const char *backup = nullptr, *train = nullptr;
    auto take = [&](const char *line, int) {
        const char *names = value_of(line, "names");
        if (names && *names == '/' && strcmp(path_name(names), "model.names") == 0)
            p->home = arena_printf(arena, err, "%.*s", (int)(path_name(names) - names - 1), names);
        if (const char *value = value_of(line, "train")) train = arena_strdup(arena, value, err);
        if (const char *value = value_of(line, "backup")) backup = arena_strdup(arena, value, err);
        return true;
    };
    if (failed(err) || !text_for_each_line(p->data, err, take)) return false;
    if (!p->home) p->home = home_by_list(p, train, backup, err);
    const char *inner = backup && p->home ? below(backup, p->home) : nullptr;
    p->backup = inner ? project_file(p, inner + 1, err) : backup ? backup : "backup";
    return !failed(err);
}

const char *project_checkpoint(const Project *project, const char *tag, Error *err)
{
    const char *path = arena_printf(project->arena, err, "%s/model_%s.weights", project->backup, tag);
    return path && file_exists(path) ? path : nullptr;
}

const char *project_weights(const Project *project, Error *err)
{
    for (const char *tag : {"best", "final", "last"})
        if (const char *path = project_checkpoint(project, tag, err)) return path;
    return nullptr;
}

// Replaces a file by what `print` makes of each of its lines, and of null at its end.
template <typename Print>
static bool rewrite(const char *path, Error *err, Print print)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    auto take = [&](const char *line, int) {
        Arena scratch = {};
        print(file.stream, line, &scratch);
        arena_free(&scratch);
        return !failed(err);
    };
    if (text_for_each_line(path, err, take) && take(nullptr, 0)) return atomic_commit(&file, err);
    atomic_abandon(&file);
    return false;
}

bool project_set_entry(const Project *project, const char *key, const char *value, Error *err)
{
    return rewrite(project->data, err, [&](FILE *file, const char *line, Arena *) {
        if (line && !value_of(line, key)) return (void)fprintf(file, "%s\n", line);
        if (value) fprintf(file, "%s = %s\n", key, value);
        value = nullptr;
    });
}

// Goes up from both folders until `from` holds the path. `path` itself if nothing is at the new place.
static const char *moved_path(const char *path, std::string_view from, std::string_view to, Arena *arena, Error *err)
{
    if (*path != '/' || (below(path, to) && to.size() > from.size())) return path;
    bool own = below(path, from) != nullptr;
    while (!below(path, from)) {
        if (to.empty()) return path;
        from = from.substr(0, from.rfind('/'));
        to = to.substr(0, to.rfind('/'));
    }
    const char *moved = arena_printf(arena, err, "%.*s%s", (int)to.size(), to.data(), below(path, from));
    return moved && (own || file_exists(moved)) ? moved : path;
}

static void move_link(const char *link, const char *from, const char *to, Arena *arena, Error *err)
{
    char target[PATH_MAX] = "";
    if (!below(link, to) || readlink(link, target, sizeof target - 1) < 0) return;
    const char *moved = moved_path(target, from, to, arena, err), *aside = arena_printf(arena, err, "%s.part", link);
    if (!aside || strcmp(moved, target) == 0) return;
    unlink(aside);
    if (symlink(moved, aside) != 0 || rename(aside, link) != 0) file_fail(link, "make a link", errno, err);
}

bool project_unstage_list(const char *list, const char *from, const char *to, Error *err)
{
    return !file_exists(list) || rewrite(list, err, [=](FILE *file, const char *line, Arena *) {
        const char *rest = line ? below(line, from) : nullptr;
        if (line) fprintf(file, "%s%s\n", rest ? to : "", rest ? rest : line);
    });
}

static bool move_list(const char *list, const char *from, const char *to, Error *err)
{
    return !file_exists(list) || rewrite(list, err, [=](FILE *file, const char *line, Arena *arena) {
        if (!line) return;
        const char *path = moved_path(line, from, to, arena, err);
        move_link(path, from, to, arena, err);
        fprintf(file, "%s\n", path);
    });
}

bool project_settle(Project *p, Error *err)
{
    if (!p->home || file_same(p->home, p->path)) return true;
    char here[PATH_MAX];
    if (!realpath(p->path, here)) return file_fail(p->shown, "open", errno, err);
    for (const char *name : {"train.txt", "valid.txt", "difficult.txt"})
        if (const char *list = project_file(p, name, err); !list || !move_list(list, p->home, here, err)) return false;
    auto move_entry = [&](FILE *file, const char *line, Arena *arena) {
        if (!line) return;
        const char *value = strchr(line, '=');
        value = value ? value + 1 + strspn(value + 1, " \t") : line;
        fprintf(file, "%.*s%s\n", (int)(value - line), line, moved_path(value, p->home, here, arena, err));
    };
    if (!rewrite(p->data, err, move_entry)) return false;
    note("%s was at %s; its paths now lead to the new place", text_show(p->shown).text, text_show(p->home).text);
    return (p->home = arena_strdup(p->arena, here, err)) != nullptr;
}
