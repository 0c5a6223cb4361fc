#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "base/unfinished_files.h"

static_assert(sizeof AtomicFile::path >= PATH_MAX, "realpath fills the path");

bool file_fail(const char *path, const char *action, int code, Error *err)
{
    rlimit limit;
    if (code == EFBIG && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        return fail_as(err, errno_kind(code),
                       "%s: cannot %s: %s; files are limited to %llu bytes, so raise `ulimit -f`", text_show(path).text,
                       action, strerror(code), (unsigned long long)limit.rlim_cur);
    return fail_as(err, errno_kind(code), "%s: cannot %s: %s", text_show(path).text, action,
                   code == EWOULDBLOCK ? "another output, of this run or another, is being written there"
                                       : strerror(code));
}

bool file_still_named(int descriptor, const char *path)
{
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

bool file_same(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && (S_ISREG(first.st_mode) || S_ISDIR(first.st_mode)) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// Like flock, but it gives up with EWOULDBLOCK.
static int lock_in_time(int descriptor)
{
    constexpr double PATIENCE_SECONDS = 10;
    for (double end = seconds_now() + PATIENCE_SECONDS;; usleep(1000)) {
        int result = flock(descriptor, LOCK_EX | LOCK_NB);
        if (result == 0 || errno != EWOULDBLOCK || seconds_now() > end) return result;
    }
}

// One that has waited may find the file renamed, and starts over.
FILE *file_open_locked(const char *path)
{
    for (;;) {
        FILE *stream = nullptr;
        int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0) return nullptr;
        bool locked = lock_in_time(descriptor) == 0, busy = !locked && errno == EWOULDBLOCK;
        bool ours = locked ? file_still_named(descriptor, path) : !busy;
        if (ours && ftruncate(descriptor, 0) == 0) stream = fdopen(descriptor, "wb");
        if (!stream) close(descriptor);
        if (ours || busy) return stream;
    }
}

static void folder_of(const char *path, char (&folder)[PATH_MAX + 1])
{
    snprintf(folder, sizeof folder, "%.*s.", (int)(path_name(path) - path), path);
}

DescriptorPath file_descriptor_path(FILE *stream)
{
    DescriptorPath path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fileno(stream));
    return path;
}

// Null if the file system cannot make such a file, or if /proc is not there to name it by.
static FILE *open_unnamed(const char *folder)
{
    int descriptor = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    if (descriptor < 0) return nullptr;
    FILE *stream = folder_exists("/proc/self/fd") ? fdopen(descriptor, "wb") : nullptr;
    if (!stream) close(descriptor);
    return stream;
}

// 0, or the cause of the failure. The name aside is fixed and has no links in it, so that all writers of a file meet.
static int open_aside(AtomicFile *file)
{
    char given[PATH_MAX + 1], folder[PATH_MAX];
    folder_of(file->path, given);
    if (!realpath(given, folder)) return errno;
    const char *name = path_name(file->path);
    if (!*name) return ENOENT;
    int length = snprintf(file->aside, sizeof file->aside, "%s/%s.part", folder, name);
    if (length >= (int)sizeof file->aside || strlen(path_name(file->aside)) > NAME_MAX) return ENAMETOOLONG;
    if (unfinished_has(file->aside)) return EWOULDBLOCK;
    file->stream = open_unnamed(folder);
    file->named = !file->stream;
    if (file->named) file->stream = file_open_locked(file->aside);
    if (!file->stream) return errno;
    file->ticket = unfinished_add(file->aside);
    return 0;
}

bool atomic_open(AtomicFile *file, const char *path, Error *err)
{
    *file = {};
    struct stat status;
    bool direct = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    bool linked = !direct && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    if (strlen(path) >= sizeof file->path) return file_fail(path, "write", ENAMETOOLONG, err);
    if (!linked || !realpath(path, file->path)) snprintf(file->path, sizeof file->path, "%s", path);
    if (direct) file->stream = fopen(path, "wbe");
    int code = direct ? errno : open_aside(file);
    return file->stream || file_fail(path, "write", code, err);
}

void sync_folder_of(const char *path)
{
    char folder[PATH_MAX + 1];
    folder_of(path, folder);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
}

// A link cannot replace a file, so an unnamed one goes by way of `aside` too, for the moment until it is renamed. What
// lies there already is another writer's, for whom we wait, or was left by one that was killed.
static bool link_aside(AtomicFile *file)
{
    flock(fileno(file->stream), LOCK_EX);
    while (linkat(AT_FDCWD, file_descriptor_path(file->stream).text, AT_FDCWD, file->aside, AT_SYMLINK_FOLLOW) != 0) {
        FILE *stale = errno == EEXIST ? file_open_locked(file->aside) : nullptr;
        if (!stale) return false;
        bool removed = unlink(file->aside) == 0;
        fclose(stale);
        if (!removed) return false;
    }
    file->named = true;
    return true;
}

// 0, or the cause of the failure.
static int finish_writing(AtomicFile *file)
{
    if (fflush(file->stream) != 0) return errno;
    // The cause of an earlier failure is gone by now; one more byte brings it back if it lasts, as a full disk does.
    if (ferror(file->stream)) return *file->aside && write(fileno(file->stream), "", 1) < 0 ? errno : EIO;
    if (!*file->aside) return 0;
    if (fsync(fileno(file->stream)) != 0 && errno != EINVAL) return errno;
    if ((!file->named && !link_aside(file)) || rename(file->aside, file->path) != 0) return errno;
    file->named = false;
    sync_folder_of(file->path);
    return 0;
}

bool atomic_commit(AtomicFile *file, Error *err)
{
    int code = finish_writing(file);
    atomic_abandon(file);
    return code == 0 || file_fail(file->path, "write", code, err);
}

void atomic_abandon(AtomicFile *file)
{
    if (!file->stream) return;
    if (file->named) unlink(file->aside);
    unfinished_forget(file->ticket);
    fclose(file->stream);
    file->stream = nullptr;
}

bool file_write(const char *path, const void *data, size_t size, Error *err)
{
    AtomicFile file;
    if (!atomic_open(&file, path, err)) return false;
    fwrite(data, 1, size, file.stream);
    return atomic_commit(&file, err);
}

static bool read_stream(FILE *stream, const char *path, size_t limit, Arena *arena, char **data, size_t *size,
                        Error *err)
{
    struct stat status;
    if (fstat(fileno(stream), &status) != 0) return file_fail(path, "read", errno, err);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s: a %s, not a file", text_show(path).text,
                    S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
    size_t bytes = (size_t)status.st_size;
    if (bytes > limit)
        return fail(err, "%s: %zu bytes, more than the limit of %zu", text_show(path).text, bytes, limit);
    *data = ARENA_NEW(arena, char, bytes + 1, err);
    if (!*data) return false;
    *size = fread(*data, 1, bytes, stream);
    return !ferror(stream) || file_fail(path, "read", errno, err);
}

bool file_read(const char *path, size_t limit, Arena *arena, char **data, size_t *size, Error *err)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream) return file_fail(path, "open", errno, err);
    bool ok = read_stream(stream, path, limit, arena, data, size, err);
    fclose(stream);
    return ok;
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool folder_exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *file_backup_path(const char *path, Arena *arena, Error *err)
{
    const char *backup = arena_printf(arena, err, "%s.bak", path);
    for (int n = 2; backup && file_exists(backup); n++) backup = arena_printf(arena, err, "%s.bak%d", path, n);
    return backup;
}

bool folder_prepare(const char *path, Error *err)
{
    char probe[PATH_MAX];
    if (snprintf(probe, sizeof probe, "%s/.probe-XXXXXX", *path ? path : ".") >= (int)sizeof probe)
        return file_fail(path, "create the folder", ENAMETOOLONG, err);
    for (char *slash = strchr(probe + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        int code = mkdir(probe, 0777) == 0 ? 0 : errno;
        if (code && !folder_exists(probe))
            return file_fail(path, "create the folder", code == EEXIST ? ENOTDIR : code, err);
        *slash = '/';
    }
    return uninterrupted([&] {
        int descriptor = mkstemp(probe);
        if (descriptor < 0) return file_fail(path, "write into the folder", errno, err);
        unlink(probe);
        int code = write(descriptor, "", 1) == 1 ? 0 : errno;
        close(descriptor);
        return code == 0 || file_fail(path, "write into the folder", code, err);
    });
}
