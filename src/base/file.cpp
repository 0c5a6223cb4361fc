#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"

static_assert(sizeof AtomicFile::path >= PATH_MAX, "realpath fills the path");

static bool fail_file(const char *path, const char *action, int code, Error *err)
{
    return fail(err, "%s: cannot %s: %s", text_show(path).text, action, strerror(code));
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

// Like flock, but it gives up with EWOULDBLOCK: the holder may be this very process, if two outputs have one name.
static int lock_in_time(int descriptor)
{
    constexpr double PATIENCE_SECONDS = 10;
    for (double end = seconds_now() + PATIENCE_SECONDS;; usleep(1000)) {
        int result = flock(descriptor, LOCK_EX | LOCK_NB);
        if (result == 0 || errno != EWOULDBLOCK || seconds_now() > end) return result;
    }
}

// The name aside is fixed, so the next save reuses what a killed one left. The lock keeps two writers apart, where the
// file system has locks; the one that waited finds the file renamed and starts over.
static FILE *open_aside(const char *aside)
{
    for (;;) {
        FILE *stream = nullptr;
        int descriptor = open(aside, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0) return nullptr;
        bool locked = lock_in_time(descriptor) == 0, busy = !locked && errno == EWOULDBLOCK;
        bool ours = locked ? file_still_named(descriptor, aside) : !busy;
        if (ours && ftruncate(descriptor, 0) == 0) stream = fdopen(descriptor, "wb");
        if (!stream) close(descriptor);
        if (ours || busy) return stream;
    }
}

bool atomic_open(AtomicFile *file, const char *path, Error *err)
{
    *file = {};
    struct stat status;
    bool direct = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    bool linked = !direct && lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    if (!linked || !realpath(path, file->path)) snprintf(file->path, sizeof file->path, "%s", path);
    if (!direct && snprintf(file->aside, sizeof file->aside, "%s.part", file->path) >= (int)sizeof file->aside)
        return fail_file(path, "write", ENAMETOOLONG, err);
    file->stream = direct ? fopen(path, "wbe") : open_aside(file->aside);
    if (!file->stream && errno == EWOULDBLOCK)
        return fail(err, "%s: another output, of this run or another, is being written there", text_show(path).text);
    return file->stream || fail_file(path, "write", errno, err);
}

void sync_folder_of(const char *path)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", (int)(path_name(path) - path), path);
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
}

// 0, or the cause of the failure.
static int finish_writing(const AtomicFile *file)
{
    if (fflush(file->stream) != 0) return errno;
    // The cause of an earlier failure is gone by now; one more byte brings it back if it lasts, as a full disk does.
    if (ferror(file->stream)) return *file->aside && write(fileno(file->stream), "", 1) < 0 ? errno : EIO;
    if (!*file->aside) return 0;
    if (fsync(fileno(file->stream)) != 0 && errno != EINVAL) return errno;
    if (rename(file->aside, file->path) != 0) return errno;
    sync_folder_of(file->path);
    return 0;
}

bool atomic_commit(AtomicFile *file, Error *err)
{
    int code = finish_writing(file);
    if (code == 0) *file->aside = 0;
    atomic_abandon(file);
    return code == 0 || fail_file(file->path, "write", code, err);
}

void atomic_abandon(AtomicFile *file)
{
    if (!file->stream) return;
    if (*file->aside) unlink(file->aside);
    fclose(file->stream);
    file->stream = nullptr;
}

static bool read_stream(FILE *stream, const char *path, size_t limit, Arena *arena, char **data, size_t *size,
                        Error *err)
{
    struct stat status;
    if (fstat(fileno(stream), &status) != 0) return fail_file(path, "read", errno, err);
    if (!S_ISREG(status.st_mode))
        return fail(err, "%s: a %s, not a file", text_show(path).text,
                    S_ISDIR(status.st_mode) ? "folder" : "pipe or device");
    size_t bytes = (size_t)status.st_size;
    if (bytes > limit)
        return fail(err, "%s: %zu bytes, more than the limit of %zu", text_show(path).text, bytes, limit);
    *data = ARENA_NEW(arena, char, bytes + 1, err);
    if (!*data) return false;
    *size = fread(*data, 1, bytes, stream);
    return !ferror(stream) || fail_file(path, "read", errno, err);
}

bool file_read(const char *path, size_t limit, Arena *arena, char **data, size_t *size, Error *err)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream) return fail_file(path, "open", errno, err);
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
        return fail_file(path, "create the folder", ENAMETOOLONG, err);
    for (char *slash = strchr(probe + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        int code = mkdir(probe, 0777) == 0 ? 0 : errno;
        if (code && !folder_exists(probe))
            return fail_file(path, "create the folder", code == EEXIST ? ENOTDIR : code, err);
        *slash = '/';
    }
    int descriptor = mkstemp(probe);
    if (descriptor < 0) return fail_file(path, "write into the folder", errno, err);
    int code = write(descriptor, "", 1) == 1 ? 0 : errno;
    close(descriptor);
    unlink(probe);
    return code == 0 || fail_file(path, "write into the folder", code, err);
}
