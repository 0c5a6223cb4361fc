#include "data/duplicates.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <string_view>
#include <tuple>

#include "base/checksum.h"
#include "base/path.h"
#include "data/duplicate_names.h"

using std::string_view;

// ---------------------------------------------------------------- groups, as a union-find forest

static int first_of(int *groups, int image)
{
    while (groups[image] != image) image = groups[image] = groups[groups[image]];
    return image;
}

static void join(int *groups, int a, int b)
{
    a = first_of(groups, a), b = first_of(groups, b);
    groups[max_int(a, b)] = min_int(a, b);
}

// Calls `visit` with the begin and the end of each run of equal items.
template <typename File, typename Less, typename Visit>
static void for_each_run(File *files, int count, Less less, Visit visit)
{
    for (File *begin = files, *end; begin != files + count; begin = end) {
        end = std::find_if(begin, files + count, [&](const File &file) { return less(*begin, file); });
        visit(begin, end);
    }
}

template <typename File>
static void join_all(int *groups, const File *begin, const File *end)
{
    for (const File *file = begin; file != end; file++) join(groups, begin->image, file->image);
}

// ---------------------------------------------------------------- by content

struct FileContent {
    int image;
    uint64_t bytes;  // 0 if it cannot be read
    uint32_t middle_crc, crc;
};

static bool content_less(const FileContent &a, const FileContent &b)
{
    return std::tie(a.bytes, a.middle_crc, a.crc) < std::tie(b.bytes, b.middle_crc, b.crc);
}

static void read_size(const char *path, FileContent *file)
{
    struct stat status;
    file->bytes = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

static void read_middle(const char *path, FileContent *file)
{
    char block[4096];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return;
    ssize_t size = pread(descriptor, block, sizeof block, (off_t)(file->bytes / 2));
    close(descriptor);
    if (size > 0) file->middle_crc = checksum_add(0, block, size);
}

// Whoever decodes an unreadable file reports it.
static void read_whole(const char *path, FileContent *file)
{
    Error ignored = {};
    FileChecksum sum;
    file->bytes = checksum_file(path, &sum, &ignored) ? sum.bytes : 0;
    file->crc = sum.crc;
}

// Each round reads more, of the files that are still alike, so that hardly any but copies are read whole.
static bool join_by_content(const char *const *paths, int count, int *groups, Pool *pool, Arena *scratch, Error *err)
{
    FileContent *files = ARENA_NEW(scratch, FileContent, count, err);
    if (!files) return false;
    for (int i = 0; i < count; i++) files[i].image = i;
    for (auto read : {read_size, read_middle, read_whole}) {
        auto task = [&](int i, int) {
            if (!pool_cancelled(pool)) read(paths[files[i].image], &files[i]);
        };
        if (pool) pool_for(pool, count, task);
        for (int i = 0; !pool && i < count; i++) task(i, 0);
        if (!pool_check_cancel(pool, err)) return false;
        std::sort(files, files + count, content_less);
        int alike = 0;
        for_each_run(files, count, content_less, [&](FileContent *begin, FileContent *end) {
            if (end - begin > 1 && begin->bytes > 0)
                while (begin != end) files[alike++] = *begin++;
        });
        count = alike;
    }
    for_each_run(files, count, content_less, [=](auto begin, auto end) { join_all(groups, begin, end); });
    return true;
}

// ---------------------------------------------------------------- by name

struct NamedFile {
    int image;
    string_view stem, folder_name, folder;
    bool namesakes_joined;  // kept in the first file of a stem
};

static bool stem_less(const NamedFile &a, const NamedFile &b)
{
    return a.stem < b.stem;
}

static bool folder_name_less(const NamedFile &a, const NamedFile &b)
{
    return std::tie(a.stem, a.folder_name) < std::tie(b.stem, b.folder_name);
}

static bool folder_less(const NamedFile &a, const NamedFile &b)
{
    return std::tie(a.stem, a.folder_name, a.folder) < std::tie(b.stem, b.folder_name, b.folder);
}

// `init` gathers links to images in folders of its own, which say nothing about the photos.
static const char *behind_links(const char *path, Arena *arena, Error *err)
{
    constexpr int MAX_LINKS = 8;
    path = path_absolute(path, arena, err);
    for (int i = 0; path && i < MAX_LINKS; i++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length <= 0) break;
        target[length] = 0;
        if (*target != '/' || strcmp(path_name(target), path_name(path)) != 0) break;
        path = path_absolute(target, arena, err);
    }
    return path;
}

static NamedFile name_file(int image, const char *path)
{
    const char *name = path_name(path);
    string_view folder(path, name - path - 1);
    return {image, stem_of(path), folder.substr(folder.rfind('/') + 1), folder, false};
}

// Frames of different clips share names, so a copy belongs to the original in its folder, else in a folder of that
// name, else to all.
static bool join_original(const NamedFile &copy, NamedFile *files, int count, int *groups)
{
    auto [begin, end] = std::equal_range(files, files + count, copy, stem_less);
    if (begin == end) return false;
    for (auto less : {folder_less, folder_name_less}) {
        auto [near, near_end] = std::equal_range(begin, end, copy, less);
        if (near == near_end || near->folder != near_end[-1].folder) continue;
        join(groups, copy.image, near->image);
        return true;
    }
    if (!begin->namesakes_joined) join_all(groups, begin, end);
    begin->namesakes_joined = true;
    join(groups, copy.image, begin->image);
    return true;
}

// Takes mark after mark off the name until it is that of a file. If there is none, the result is the name that the
// original surely had, or empty.
static string_view seek_original(NamedFile copy, NamedFile *files, int count, int *groups)
{
    string_view lost;
    bool sure = true;
    for (OriginalName name; !(name = original_name(copy.stem)).stem.empty();) {
        bool had_prefix = name.stem.data() != copy.stem.data();
        sure &= name.sure;
        for (string_view stem : {name.stem, had_prefix ? without_copy_number(name.stem) : string_view()}) {
            if (stem.empty()) break;
            copy.stem = stem;
            if (join_original(copy, files, count, groups)) return {};
        }
        if (sure) lost = copy.stem;
    }
    return lost;
}

static bool join_by_name(const char *const *paths, int count, int *groups, Arena *scratch, Error *err)
{
    NamedFile *files = ARENA_NEW(scratch, NamedFile, count, err), *orphans = ARENA_NEW(scratch, NamedFile, count, err);
    if (!files || !orphans) return false;
    for (int i = 0; i < count; i++) {
        const char *path = behind_links(paths[i], scratch, err);
        if (!path) return false;
        files[i] = name_file(i, path);
    }
    std::sort(files, files + count, folder_less);
    for_each_run(files, count, folder_less, [=](auto begin, auto end) { join_all(groups, begin, end); });

    int orphan_count = 0;
    for (int i = 0; i < count; i++) {
        orphans[orphan_count] = files[i];
        orphans[orphan_count].stem = seek_original(files[i], files, count, groups);
        orphan_count += !orphans[orphan_count].stem.empty();
    }
    std::sort(orphans, orphans + orphan_count, folder_less);
    for (auto less : {folder_less, stem_less})
        for_each_run(orphans, orphan_count, less, [=](auto begin, auto end) {
            if (end - begin <= COPIES_MAX_WITHOUT_ORIGINAL) join_all(groups, begin, end);
        });
    return true;
}

int *copies_find(const char *const *paths, int count, Pool *pool, Arena *arena, Error *err)
{
    int *groups = ARENA_NEW(arena, int, count, err);
    if (!groups) return nullptr;
    std::iota(groups, groups + count, 0);
    Arena scratch = {};
    bool ok =
        join_by_content(paths, count, groups, pool, &scratch, err) && join_by_name(paths, count, groups, &scratch, err);
    arena_free(&scratch);
    for (int i = 0; i < count; i++) groups[i] = first_of(groups, i);
    return ok ? groups : nullptr;
}
