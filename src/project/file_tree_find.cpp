// Which file a name stands for, where many share it, as the frames of clips do.
#include <string.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <tuple>

#include "base/checksum.h"
#include "base/file.h"
#include "project/file_tree.h"

using std::string_view;

// A file has an entry for its stem. One with namesakes has more: with its folder before that, with two, and so on.
struct IndexEntry {
    string_view tail;
    uint64_t kind;  // equal for files that only their paths' beginnings can tell apart
    const char *path;
};

// How many folders two paths share, counted from the files upward, and from the root downward.
static int shared_parents(const char *a, const char *b)
{
    const char *end_a = path_name(a), *end_b = path_name(b);
    int slashes = 0;
    for (; end_a > a && end_b > b && end_a[-1] == end_b[-1]; end_a--, end_b--) slashes += end_a[-1] == '/';
    bool whole = slashes > 0 && end_a == a && *a != '/' && (end_b == b || end_b[-1] == '/');
    return max_int(slashes - 1, 0) + whole;
}

static int shared_ancestors(const char *a, const char *b)
{
    int count = 0;
    for (; *a && *a == *b; a++, b++) count += *a == '/';
    return count;
}

// Such as JPEGImages, beside which lie folders of masks with the same stems.
static bool lies_in_images_folder(const Tree *tree, const char *path)
{
    return strcasestr(path + strlen(tree->root), "images/") != nullptr;
}

static bool tail_less(const IndexEntry &a, const IndexEntry &b)
{
    return a.tail < b.tail;
}

static bool kind_less(const IndexEntry &a, const IndexEntry &b)
{
    return a.kind < b.kind;
}

static bool entry_less(const IndexEntry &a, const IndexEntry &b)
{
    if (int order = a.tail.compare(b.tail)) return order < 0;
    return a.kind != b.kind ? a.kind < b.kind : strcmp(a.path, b.path) < 0;
}

// With one folder more, or empty if there is none after `start`.
static string_view longer_tail(const char *start, string_view tail)
{
    if (tail.data() - start < 2) return {};
    const char *slash = (const char *)memrchr(start, '/', tail.data() - 1 - start), *name = slash ? slash + 1 : start;
    return {name, (size_t)(tail.end() - name)};
}

FileIndex tree_index(const Tree *tree, Paths files)
{
    FileIndex index = {ARENA_GROW(tree->arena, IndexEntry, nullptr, 0, tree->err), 0};
    Paths sorted = tree_sort_by_stem(tree, files);
    if (!index.entries || !sorted.items) return {};
    size_t above_root = path_name(tree->root) - tree->root;
    for (int i = 0; i < sorted.count; i++) {
        const char *path = sorted.items[i], *extension = path_extension(path);
        bool has_namesakes = (i > 0 && stem_of(sorted.items[i - 1]) == stem_of(path)) ||
                             (i + 1 < sorted.count && stem_of(sorted.items[i + 1]) == stem_of(path));
        uint64_t kind = (uint64_t)checksum_add(0, extension, strlen(extension)) << 32 |
                        (uint64_t)tree_split(tree, path, true) << 1 | lies_in_images_folder(tree, path);
        for (string_view tail = stem_of(path); !tail.empty(); tail = longer_tail(path + above_root, tail)) {
            if (!arena_append(tree->arena, &index.entries, &index.count, {tail, kind, path}, tree->err)) return {};
            if (!has_namesakes) break;
        }
    }
    std::sort(index.entries, index.entries + index.count, entry_less);
    return index;
}

// Visits the few files among which the best must be, and a rival if there is one: of those that end most like
// `written`, and of each kind, the nearest to `naming_file` in the order of paths.
template <typename Visit>
static void for_each_candidate(const FileIndex *index, const char *written, const char *naming_file, Visit visit)
{
    constexpr ptrdiff_t NEIGHBOURS = 2;
    IndexEntry *begin = nullptr, *end = nullptr;
    for (string_view tail = stem_of(written); !tail.empty(); tail = longer_tail(written, tail)) {
        auto found =
            std::equal_range(index->entries, index->entries + index->count, IndexEntry{tail, 0, ""}, tail_less);
        if (found.first == found.second) break;
        std::tie(begin, end) = found;
    }
    for (IndexEntry *kind_end; begin != end; begin = kind_end) {
        kind_end = std::upper_bound(begin, end, *begin, kind_less);
        const IndexEntry *at =
            std::lower_bound(begin, kind_end, IndexEntry{begin->tail, begin->kind, naming_file}, entry_less);
        std::for_each(at - std::min(NEIGHBOURS, at - begin), at + std::min(NEIGHBOURS, kind_end - at),
                      [&](const IndexEntry &entry) { visit(entry.path); });
    }
}

// A mask may lie nearer to the annotations than its photo does, so the extension counts before that.
const char *tree_find(const Tree *tree, const FileIndex *index, const char *written, const char *naming_file,
                      Split split, const char **rival)
{
    const char *best = nullptr;
    std::array<int, 5> best_fitness = {};
    *rival = nullptr;
    for_each_candidate(index, written, naming_file, [&](const char *file) {
        std::array<int, 5> fitness = {shared_parents(written, file), split && tree_split(tree, file, true) == split,
                                      path_has_extension(file, {path_extension(written)}),
                                      shared_ancestors(naming_file, file), lies_in_images_folder(tree, file)};
        if (!best || fitness > best_fitness)
            best = file, best_fitness = fitness, *rival = nullptr;
        else if (fitness == best_fitness && !file_same(file, best))
            *rival = file;
    });
    return *rival ? nullptr : best;
}
