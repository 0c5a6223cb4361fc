#include "train/backup_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/system.h"
#include "base/text.h"
#include "train/checkpoint_files.h"

static bool fail_entry(const DataFile *data, const Error *cause, Error *err)
{
    return fail_as(err, cause->kind, "%s\n  checkpoints cannot be saved in %s; name another folder as `backup` in %s",
                   cause->message, text_show(data->backup.value).text, text_show(data->path).text);
}

bool backup_check(const DataFile *data, Error *err)
{
    char nearest[PATH_MAX];  // that exists
    snprintf(nearest, sizeof nearest, "%s", data->backup.value);
    for (char *name; *nearest && !file_exists(nearest);) {
        name = nearest + (path_name(nearest) - nearest);
        name[name > nearest + 1 ? -1 : 0] = 0;
    }
    Error cause = {};
    return folder_prepare(*nearest ? nearest : ".", &cause) || fail_entry(data, &cause, err);
}

// The kernel drops the lock however the process ends. Where the file system has no locks, runs are not kept apart.
static bool take_lock(Backup *b, const char *path, Error *err)
{
    for (;;) {
        b->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (b->lock < 0) return file_fail(path, "write", errno, err);
        int code = flock(b->lock, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
        if (code ? code != EWOULDBLOCK : file_still_named(b->lock, path)) break;
        close(b->lock);
        if (code)
            return fail_as(
                err, ERROR_IO,
                "another run is still saving %s/%s_*.weights; wait for it, or give this one another `backup` "
                "folder or its cfg another name",
                text_show(b->folder).text, text_show(b->stem).text);
    }
    b->lock_path = path;
    return true;
}

// Such a run may not have drawn its page yet.
static bool another_cfg_is_running(const Backup *b)
{
    return !folder_for_each(b->folder, [=](const char *name) {
        return *name != '.' || !path_has_extension(name, {".lock"}) || strcmp(name, path_name(b->lock_path)) == 0;
    });
}

static bool name_reports(Backup *b, const char *cfg, Arena *arena, Error *err)
{
    auto own = [&](const char *name) { return arena_printf(arena, err, "%s/%s_%s", b->folder, b->stem, name); };
    auto plain = [&](const char *name) { return arena_printf(arena, err, "%s/%s", b->folder, name); };
    b->reports = {own("metrics.csv"), own("chart.png"), own("report.html"), own("run.cfg")};
    ReportPaths first = {b->reports.metrics, plain("chart.png"), plain("report.html"), b->reports.record};
    if (failed(err)) return false;
    bool taken = file_exists(first.page) ? page_is_anothers(first.page, cfg) : another_cfg_is_running(b);
    if (taken || file_exists(b->reports.page))
        note("This cfg shares the folder with another, so its report is %s", text_show(b->reports.page).text);
    else
        b->reports = first;
    return true;
}

bool backup_open(Backup *b, const DataFile *data, const char *cfg, Arena *arena, Error *err)
{
    *b = {data->backup.value, path_stem(cfg, arena, err), nullptr, -1, {}};
    const char *lock = b->stem ? arena_printf(arena, err, "%s/.%s.lock", b->folder, b->stem) : nullptr;
    Error cause = {};
    return lock && (folder_prepare(b->folder, &cause) || fail_entry(data, &cause, err)) && take_lock(b, lock, err) &&
           name_reports(b, cfg, arena, err);
}

void backup_close(Backup *b)
{
    if (!b->lock_path) return;
    unlink(b->lock_path);
    close(b->lock);
    *b = {};
}

// ---------------------------------------------------------------- what earlier runs have left

// A checkpoint of which some file is in the folder.
struct Found {
    const char *tag, *weights;
    int number;  // the tag's, or -1
};

// The tag in the name of one of this cfg's checkpoint files, else null.
static const char *tag_of(const char *name, const char *stem, Arena *arena, Error *err)
{
    size_t length = strlen(stem);
    if (strncmp(name, stem, length) != 0 || name[length] != '_') return nullptr;
    const char *tag = name + length + 1, *end = tag + strspn(tag, "0123456789");
    for (const char *word : {"last", "best", "final", "ema"})
        if (strncmp(tag, word, strlen(word)) == 0) end = tag + strlen(word);
    bool ours = end > tag &&
                (strncmp(end, ".weights", strlen(".weights")) == 0 || strncmp(end, ".state", strlen(".state")) == 0);
    return ours ? arena_printf(arena, err, "%.*s", (int)(end - tag), tag) : nullptr;
}

static int find_checkpoints(const Backup *b, Arena *arena, Found **found, Error *err)
{
    int count = 0;
    bool listed = folder_for_each(b->folder, [&](const char *name) {
        const char *tag = tag_of(name, b->stem, arena, err);
        if (!tag || std::any_of(*found, *found + count, [=](const Found &f) { return strcmp(f.tag, tag) == 0; }))
            return true;
        Found next = {tag, arena_printf(arena, err, "%s/%s_%s.weights", b->folder, b->stem, tag), -1};
        text_int(tag, &next.number);
        arena_append(arena, found, &count, next, err);
        return true;
    });
    if (!listed) file_fail(b->folder, "list", errno, err);
    return failed(err) ? 0 : count;
}

// For a run that goes on from one of the folder's checkpoints: whether this one may stay. Those from further on belong
// to a course that the run need not take again. `best` only ever gives way to a better one.
static bool is_own(const Found *f, const Found *start, int done, int max_batches)
{
    if (f->number >= 0) return f->number <= done;
    if (strcmp(f->tag, "last") == 0 || strcmp(f->tag, "ema") == 0) return strcmp(start->tag, "last") == 0;
    return strcmp(f->tag, "final") != 0 || done == max_batches;
}

static const char *make_subfolder(const Backup *b, Arena *arena, Error *err)
{
    for (int number = 1;; number++) {
        const char *path = arena_printf(arena, err, "%s/%s-old-%d", b->folder, b->stem, number);
        if (!path || !file_exists(path)) return path && folder_prepare(path, err) ? path : nullptr;
    }
}

static bool duplicate_file(const char *from, const char *to, Error *err)
{
    if (linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0) return true;
    Arena arena = {};
    char *bytes;
    size_t size;
    bool ok = file_read(from, SIZE_MAX - 1, &arena, &bytes, &size, err) && file_write(to, bytes, size, err);
    arena_free(&arena);
    return ok;
}

// Moves a file, if it is there. With `stays` it keeps its place as well.
static void set_file_aside(const Backup *b, const char *name, bool stays, const char **subfolder, Arena *arena,
                           Error *err)
{
    const char *from = name ? arena_printf(arena, err, "%s/%s", b->folder, name) : nullptr;
    if (!from || !file_exists(from)) return;
    if (!*subfolder && !(*subfolder = make_subfolder(b, arena, err))) return;
    const char *to = arena_printf(arena, err, "%s/%s", *subfolder, name);
    if (to && stays)
        duplicate_file(from, to, err);
    else if (to && rename(from, to) != 0)
        fail_as(err, errno_kind(errno), "%s: cannot move it to %s: %s", text_show(from).text, text_show(to).text,
                strerror(errno));
}

// The starting weights keep their name as well, so that the same command works again.
static void set_aside(const Backup *b, const Found *f, bool is_start, const char **subfolder, Arena *arena, Error *err)
{
    for (const char *extension : {"weights", "state"})
        set_file_aside(b, arena_printf(arena, err, "%s_%s.%s", b->stem, f->tag, extension), is_start, subfolder, arena,
                       err);
}

// A run that goes on needs the early rows of the metrics, and the commands in the record.
static void set_reports_aside(const Backup *b, bool goes_on, const char **subfolder, Arena *arena, Error *err)
{
    for (const char *path : {b->reports.chart, b->reports.page})
        if (!folder_exists(path)) set_file_aside(b, path_name(path), false, subfolder, arena, err);
    for (const char *path : {b->reports.metrics, b->reports.record})
        set_file_aside(b, path_name(path), goes_on, subfolder, arena, err);
}

bool backup_make_way(const Backup *b, const char *weights, int done, int max_batches, Error *err)
{
    Arena arena = {};
    Found *found = nullptr;
    int count = find_checkpoints(b, &arena, &found, err);
    auto is_start = [=](const Found &f) { return weights && file_same(f.weights, weights); };
    const Found *start = std::find_if(found, found + count, is_start);
    bool goes_on = done > 0 && start != found + count;
    const char *subfolder = nullptr;
    for (int i = 0; i < count && !failed(err); i++) {
        checkpoint_files_recover(found[i].weights);
        if (!goes_on || !is_own(&found[i], start, done, max_batches))
            set_aside(b, &found[i], is_start(found[i]), &subfolder, &arena, err);
    }
    if (!goes_on || subfolder) set_reports_aside(b, goes_on, &subfolder, &arena, err);
    if (subfolder) note("Moved the old checkpoints of %s to %s", text_show(b->stem).text, text_show(subfolder).text);
    arena_free(&arena);
    return !failed(err);
}

void backup_expect(const Backup *b, int checkpoints, size_t bytes_each)
{
    struct statvfs disk;
    if (statvfs(b->folder, &disk) != 0 || disk.f_blocks == 0) return;
    double needed = (double)checkpoints * (double)bytes_each, free = (double)disk.f_bavail * (double)disk.f_frsize;
    if (needed > free)
        warn("%s: the %d checkpoints to come take %.1f MiB and will not fit into the %.1f MiB that are free; free some "
             "space, or raise `saveweights` in the .data file",
             text_show(b->folder).text, checkpoints, needed / MIB, free / MIB);
}
