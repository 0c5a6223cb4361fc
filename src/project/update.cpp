#include "project/update.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/unfinished_files.h"
#include "data/image_list.h"
#include "project/adapt_model.h"
#include "project/transfer_weights.h"
#include "project/write_lists.h"

// An image of the project's lists.
struct Known {
    const char *path;
    Split split;
    bool found;  // in the data set
};

struct Update {
    const Project *project;
    const InitOptions *options;
    const char *stage;  // the folder for the new files, until all are there
    Collection c;
    Model model;
    Known *known;
    int known_count;
    bool images_changed, classes_changed;
};

static const char *staged(Update *u, const char *name)
{
    return arena_printf(&u->c.arena, u->c.err, "%s/%s", u->stage, name);
}

// A link whose image has moved away still tells where that was.
static const char *former_path(Collection *c, const char *image)
{
    char target[PATH_MAX] = "";
    if (file_exists(image) || readlink(image, target, sizeof target - 1) < 0) return collection_real_path(c, image);
    return arena_strdup(&c->arena, target, c->err);
}

static bool read_known(Update *u, const char *name, Split split)
{
    Collection *c = &u->c;
    const char *path = project_file(u->project, name, c->err);
    Dataset list;
    if (!path || !list_read(path, &c->arena, &list, c->err)) return false;
    for (const Sample *s = list.samples; s != list.samples + list.count; s++)
        arena_append(&c->arena, &u->known, &u->known_count, {former_path(c, s->path), split, false}, c->err);
    return !failed(c->err);
}

// The last `names` names of the path, or all of it for 0.
static const char *path_end(const char *path, int names)
{
    for (const char *at = path + strlen(path); names > 0 && at != path; at--)
        if (at[-1] == '/' && --names == 0) return at;
    return path;
}

// Pairs the images that are still single by the end of their path.
static void match_by(Update *u, int names)
{
    auto part = [=](const char *path) { return path_end(path, names); };
    if (std::all_of(u->known, u->known + u->known_count, [](const Known &k) { return k.found; })) return;
    Known *begin = u->known, *end = begin + u->known_count;
    std::stable_sort(begin, end,
                     [=](const Known &a, const Known &b) { return strcmp(part(a.path), part(b.path)) < 0; });
    for (Item *item = u->c.items; item != u->c.items + u->c.count; item++) {
        if (item->earlier) continue;
        const char *key = part(collection_real_path(&u->c, item->image));
        Known *k = std::partition_point(begin, end, [=](const Known &a) { return strcmp(part(a.path), key) < 0; });
        while (k != end && k->found && strcmp(part(k->path), key) == 0) k++;
        if (k == end || strcmp(part(k->path), key) != 0) continue;
        k->found = true;
        item->earlier = k->split;
    }
}

// By ever shorter ends of their paths, since the data set may have moved, and its folders may hold namesakes.
static bool match_images(Update *u)
{
    if (!read_known(u, "train.txt", SPLIT_TRAIN) || !read_known(u, "valid.txt", SPLIT_VALID)) return false;
    for (int names : {0, 4, 3, 2, 1}) match_by(u, names);
    return std::any_of(u->known, u->known + u->known_count, [](const Known &k) { return k.found; }) ||
           fail(u->c.err, "%s has none of the images of %s; name a new folder for another data set",
                text_show(u->options->dataset).text, text_show(u->project->shown).text);
}

static bool compare_images(Update *u)
{
    int added[SPLIT_COUNT] = {}, crossed = 0, trained = 0, removed = u->known_count;
    for (const Item *item = u->c.items; item != u->c.items + u->c.count; item++) {
        added[item->split] += !item->earlier;
        removed -= item->earlier != SPLIT_UNSAID;
        crossed += item->earlier && item->earlier != item->split;
        trained += item->earlier == SPLIT_TRAIN && item->split == SPLIT_VALID;
    }
    u->images_changed = added[SPLIT_TRAIN] || added[SPLIT_VALID] || removed || crossed;
    if (u->images_changed)
        note("The images have changed: %d new for training, %d new for validation, %d gone, %d on the other side",
             added[SPLIT_TRAIN], added[SPLIT_VALID], removed, crossed);
    if (trained)
        return fail(u->c.err,
                    "%d validation images were training images so far, so the project's weights would score too high "
                    "on them; move them back, or name a new folder",
                    trained);
    const char *list = project_file(u->project, "train.txt", u->c.err), *used = u->model.data.train.value;
    if (u->images_changed && list && used && !file_same(list, used))
        return fail(u->c.err,
                    "the changes would go into %s, but model.data trains on %s; name the former as `train`, or keep "
                    "your list and run `detector train`",
                    text_show(list).text, text_show(used).text);
    return true;
}

// A name that takes the place of one that is gone is a new spelling, on either side, and the project's stays.
static bool compare_classes(Update *u)
{
    Collection *c = &u->c;
    const char **old = u->model.names;
    int count = u->model.net.classes;
    auto holds = [](const char **names, int n, const char *name) {
        return std::any_of(names, names + n, [=](const char *other) { return strcmp(other, name) == 0; });
    };
    for (int i = 0, number; i < min_int(count, c->classes); i++) {
        if (strcmp(old[i], c->names[i]) == 0) continue;
        if (holds(old, count, c->names[i]) || holds(c->names, c->classes, old[i])) {
            u->classes_changed = true;
            continue;
        }
        if (!text_int(c->names[i], &number))
            note("Class %d is \"%s\" in the data set, and keeps the name \"%s\" of model.names", i,
                 text_show(c->names[i]).text, text_show(old[i]).text);
        c->names[i] = old[i];
    }
    u->classes_changed |= count != c->classes;
    if (!u->classes_changed) return true;
    note("The classes have changed: there are %d, where there were %d", c->classes, count);
    for (int i = 0; i < c->classes; i++)
        if (!holds(old, count, c->names[i])) note("  new: %s", text_show(c->names[i]).text);
    for (int i = 0; i < count; i++)
        if (!holds(c->names, c->classes, old[i])) note("  gone: %s", text_show(old[i]).text);
    return names_file_write(staged(u, "model.names"), c->names, c->classes, c->err);
}

static bool write_model(Update *u, const Dataset *train, const char *weights, Pool *pool)
{
    Collection *c = &u->c;
    const Network *net = &u->model.net;
    const char *cfg = staged(u, "model.cfg"), *start = staged(u, "start.weights");
    uint64_t seed = u->options->seed;
    Transfer transfer;
    if (failed(c->err) || !transfer_begin(&transfer, &u->model, weights, seed, c->err)) return false;
    if (!u->classes_changed) return !weights || weights_save(net, net->params, 0, transfer.layers, start, c->err);
    CfgEditor editor = {};
    int w = net->settings.width, h = net->settings.height;
    bool ok = transfer_match(&transfer, c->names, c->classes, &c->arena, c->err) &&
              cfg_editor_begin(&editor, net, transfer.classes != nullptr, c->err) &&
              adapt_input(&editor, train, &w, &h) && adapt_heads(&editor, train, c->classes, w, h, seed, pool) &&
              cfg_editor_write(&editor, cfg) && (!weights || transfer_write(&transfer, cfg, seed, start, c->err));
    arena_free(&editor.arena);
    return ok;
}

// A folder of converted labels has only links, .txt files and such folders. Anything else is the user's.
static bool check_converted(Collection *c, const char *folder)
{
    folder_for_each(folder, [=](const char *name) {
        const char *path = arena_printf(&c->arena, c->err, "%s/%s", folder, name);
        struct stat status;
        if (!path) return false;
        if (lstat(path, &status) != 0 || S_ISLNK(status.st_mode)) return true;
        if (S_ISDIR(status.st_mode)) return check_converted(c, path);
        return name[0] == '.' || path_has_extension(name, {".txt"}) ||
               fail(c->err, "%s would be lost, as `train` writes that folder anew; move the folder out of the project",
                    text_show(path).text);
    });
    return !failed(c->err);
}

static bool check_replaceable(Update *u, const char *name)
{
    const char *from = staged(u, name), *to = project_file(u->project, name, u->c.err);
    return !failed(u->c.err) && (!file_exists(from) || check_converted(&u->c, to));
}

// Returns whether there is such a new file. The old one goes into the stage, to be removed with that.
static bool move_in(Update *u, const char *name)
{
    Error *err = u->c.err;
    const char *from = staged(u, name), *to = project_file(u->project, name, err);
    const char *old = from ? arena_printf(&u->c.arena, err, "%s.old", from) : nullptr;
    if (failed(err) || !file_exists(from)) return false;
    return ((!folder_exists(to) || rename(to, old) == 0) && rename(from, to) == 0) ||
           file_fail(to, "write", errno, err);
}

static void set_path(Update *u, const char *key, const char *name)
{
    const char *path = name ? arena_printf(&u->c.arena, u->c.err, "%s/%s", u->project->path, name) : nullptr;
    if (!failed(u->c.err)) project_set_entry(u->project, key, path, u->c.err);
}

// The lists come last, so that a run that is cut off before them finds the same change again.
static bool commit(Update *u, const Backup *backup)
{
    Collection *c = &u->c;
    const Project *p = u->project;
    if (move_in(u, "start.weights")) set_path(u, "weights", "start.weights");
    if (failed(c->err) ||
        ((u->images_changed || u->classes_changed) && !backup_make_way(backup, nullptr, 0, 0, c->err)))
        return false;
    if (u->classes_changed) {
        const char *kept = file_backup_path(p->cfg, &c->arena, c->err);
        const char *classes = arena_printf(&c->arena, c->err, "%d", c->classes);
        char *text;
        size_t size;
        if (failed(c->err) || !file_read(p->cfg, TEXT_MAX_FILE_BYTES, &c->arena, &text, &size, c->err) ||
            !file_write(kept, text, size, c->err))
            return false;
        note("The cfg for the old classes is kept as %s", text_show(kept).text);
        if (move_in(u, "model.cfg") && move_in(u, "model.names")) project_set_entry(p, "classes", classes, c->err);
    }
    move_in(u, "data");
    move_in(u, "difficult");
    if (move_in(u, "model.ids")) set_path(u, "coco_ids", "model.ids");
    if (move_in(u, "difficult.txt"))
        set_path(u, "difficult", "difficult.txt");
    else if (!failed(c->err) && (c->difficult_list || u->images_changed))
        project_set_entry(p, "difficult", c->difficult_list, c->err);
    return move_in(u, "valid.txt") && move_in(u, "train.txt");
}

static bool update(Update *u, const Backup *backup, Pool *pool, Error *err)
{
    Collection *c = &u->c;
    const InitOptions *o = u->options;
    const Project *p = u->project;
    Dataset train;
    ModelRequest request = {p->data, p->cfg, nullptr, nullptr, false, false};
    if (!model_read(&u->model, &request, err) || !collection_read_stated(c, o->dataset, o->skip_bad, err) ||
        !match_images(u) || !collection_split(c, o->dataset, o->seed))
        return false;
    if (!compare_images(u) || !lists_write(c, u->stage) || !check_replaceable(u, "data") ||
        !check_replaceable(u, "difficult") || !lists_survey(c, pool, &train, o->skip_bad) || !compare_classes(u))
        return false;
    if (u->images_changed || u->classes_changed) {
        const char *weights = project_weights(p, err);
        if (!weights) weights = u->model.data.weights.value;
        if (weights) note("So a new run begins, from %s", text_show(weights).text);
        if (!write_model(u, &train, weights, pool)) return false;
    }
    for (const char *name : {"train.txt", "valid.txt", "difficult.txt"})
        if (const char *list = staged(u, name); !list || !project_unstage_list(list, u->stage, p->path, err))
            return false;
    return uninterrupted([&] { return commit(u, backup); });
}

bool project_update(const Project *project, const Backup *backup, const InitOptions *options, Error *err)
{
    Update u = {};
    u.project = project;
    u.options = options;
    u.stage = arena_printf(project->arena, err, "%s/.update", project->path);
    Pool *pool = u.stage ? pool_open(options->threads, err) : nullptr;
    if (!pool) return false;
    int ticket = unfinished_add(u.stage);
    remove_tree(u.stage);
    bool ok = folder_prepare(u.stage, err) && update(&u, backup, pool, err);
    remove_tree(u.stage);
    unfinished_forget(ticket);
    pool_close(pool);
    arena_free(&u.c.arena);
    model_free(&u.model);
    return ok;
}
