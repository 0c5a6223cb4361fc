#include "init/tree.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/file.h"
#include "base/text.h"
#include "data/list.h"

char *path_absolute(const char *path, Arena *arena, Error *err)
{
    char folder[PATH_MAX] = "";
    if (*path != '/' && !getcwd(folder, sizeof folder))
        return fail(err, "cannot tell the working folder: %s", strerror(errno)), nullptr;
    char *whole = arena_printf(arena, err, "%s/%s", folder, path), *end = whole;
    for (const char *c = whole; c && *c; c++) {
        bool dot = c[0] == '/' && c[1] == '.' && (c[2] == '/' || !c[2]);
        if (dot)
            c++;
        else if (c[0] != '/' || (c[1] && c[1] != '/'))
            *end++ = *c;
    }
    if (whole && end == whole) *end++ = '/';
    if (whole) *end = 0;
    return whole;
}

static std::string_view stem_of(const char *path)
{
    return {path_name(path), (size_t)(path_extension(path) - path_name(path))};
}

int compare_stems(const char *a, const char *b)
{
    return stem_of(a).compare(stem_of(b));
}

static bool stem_less(const char *a, const char *b)
{
    return compare_stems(a, b) < 0;
}

static bool add_path(const Tree *tree, Paths *paths, const char *path)
{
    const char **items = ARENA_GROW(tree->arena, const char *, paths->items, paths->count, tree->err);
    if (!path || !items) return false;
    items[paths->count++] = path;
    paths->items = items;
    return true;
}

static bool walk_folders(Tree *tree)
{
    char *roots[] = {(char *)tree->root, nullptr};
    FTS *walk = fts_open(roots, FTS_LOGICAL, nullptr);
    if (!walk) return fail(tree->err, "%s: cannot read: %s", text_show(tree->root).text, strerror(errno));
    bool ok = true;
    for (FTSENT *entry; ok && (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (entry->fts_level > FTS_ROOTLEVEL && *entry->fts_name == '.')
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_DNR || kind == FTS_ERR)
            warn("%s is passed over: %s", text_show(entry->fts_path).text, strerror(entry->fts_errno));
        else if (kind == FTS_F || kind == FTS_SLNONE)
            ok = add_path(tree, named_like_image(entry->fts_name) ? &tree->images : &tree->others,
                          arena_printf(tree->arena, tree->err, "%s", entry->fts_path));
    }
    fts_close(walk);
    return ok;
}

bool tree_scan(Tree *tree)
{
    tree->images = tree->others = {};
    if (!walk_folders(tree)) return false;
    for (Paths paths : {tree->images, tree->others})
        std::sort(paths.items, paths.items + paths.count,
                  [](const char *a, const char *b) { return strcmp(a, b) < 0; });
    if (!(tree->by_stem = ARENA_NEW(tree->arena, const char *, tree->images.count, tree->err))) return false;
    std::copy_n(tree->images.items, tree->images.count, tree->by_stem);
    std::stable_sort(tree->by_stem, tree->by_stem + tree->images.count, stem_less);
    return true;
}

Paths tree_select(const Tree *tree, std::initializer_list<const char *> patterns)
{
    Paths chosen = {};
    for (int i = 0; i < tree->others.count; i++) {
        const char *path = tree->others.items[i];
        auto matches = [&](const char *pattern) { return fnmatch(pattern, path_name(path), FNM_CASEFOLD) == 0; };
        if (std::any_of(patterns.begin(), patterns.end(), matches) && !add_path(tree, &chosen, path)) break;
    }
    return chosen;
}

Paths tree_select_top(const Tree *tree, std::initializer_list<const char *> patterns)
{
    auto depth = [](const char *path) { return (int)std::count(path, path + strlen(path), '/'); };
    Paths all = tree_select(tree, patterns);
    int least = INT_MAX;
    for (int i = 0; i < all.count; i++) least = min_int(least, depth(all.items[i]));
    const char **end =
        std::remove_if(all.items, all.items + all.count, [&](const char *p) { return depth(p) > least; });
    return {all.items, (int)(end - all.items)};
}

Split tree_split(const Tree *tree, const char *path, bool folders_only)
{
    static const struct {
        const char *word;
        Split split;
    } WORDS[] = {{"train", SPLIT_TRAIN}, {"training", SPLIT_TRAIN}, {"trainval", SPLIT_TRAIN},
                 {"val", SPLIT_VALID},   {"valid", SPLIT_VALID},    {"validation", SPLIT_VALID},
                 {"test", SPLIT_TEST},   {"testing", SPLIT_TEST}};
    Split split = SPLIT_UNSAID;
    const char *end = folders_only ? path_name(path) : path_extension(path);
    for (const char *word = path + strlen(tree->root); word < end; word++) {
        size_t length = 0;
        while (isalpha((unsigned char)word[length])) length++;
        for (const auto &known : WORDS)
            if (strlen(known.word) == length && strncasecmp(word, known.word, length) == 0) split = known.split;
        word += length;
    }
    return split;
}

static const char *existing(const Tree *tree, const char *folder, size_t folder_length, const char *rest)
{
    char path[PATH_MAX];
    size_t length = snprintf(path, sizeof path, "%.*s%s%s", (int)folder_length, folder, folder_length ? "/" : "", rest);
    return length < sizeof path && file_exists(path) ? path_absolute(path, tree->arena, tree->err) : nullptr;
}

// Roboflow writes "../train/images" for a folder beside data.yaml, and the parent may well hold another data set's.
const char *tree_locate(const Tree *tree, const char *written, const char *naming_file)
{
    auto within = [&](const char *rest) {
        const char *path = existing(tree, naming_file, path_name(naming_file) - naming_file, rest);
        return path ? path : existing(tree, tree->root, strlen(tree->root), rest);
    };
    char turned[PATH_MAX];
    if (strlen(written) >= sizeof turned) return nullptr;
    std::replace_copy(written, written + strlen(written) + 1, turned, '\\', '/');
    const char *path = strncmp(turned, "../", 3) == 0 ? within(turned + 3) : nullptr;
    if (!path && *turned != '/') path = within(turned);
    if (!path) path = existing(tree, "", 0, written);
    for (const char *slash = strchr(turned, '/'); !path && slash && slash[1]; slash = strchr(slash + 1, '/'))
        path = within(slash + 1);
    return path;
}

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

const char *tree_find_image(const Tree *tree, const char *written, const char *naming_file, Split split,
                            const char **rival)
{
    auto fitness = [&](const char *image) {
        return std::array<int, 4>{shared_parents(written, image), split && tree_split(tree, image, true) == split,
                                  shared_ancestors(naming_file, image),
                                  strcasecmp(path_extension(written), path_extension(image)) == 0};
    };
    auto [begin, end] = std::equal_range(tree->by_stem, tree->by_stem + tree->images.count, written, stem_less);
    const char *best = nullptr;
    *rival = nullptr;
    for (const char **image = begin; image < end; image++) {
        if (!best || fitness(*image) > fitness(best))
            best = *image, *rival = nullptr;
        else if (fitness(*image) == fitness(best))
            *rival = *image;
    }
    return *rival ? nullptr : best;
}
