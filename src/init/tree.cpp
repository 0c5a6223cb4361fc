#include "init/tree.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "base/file.h"
#include "base/walk.h"
#include "data/list.h"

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

Paths tree_sort_by_stem(const Tree *tree, Paths paths)
{
    const char **items = ARENA_NEW(tree->arena, const char *, paths.count, tree->err);
    if (!items) return {};
    std::copy_n(paths.items, paths.count, items);
    std::stable_sort(items, items + paths.count, stem_less);
    return {items, paths.count};
}

bool tree_has_stem(Paths by_stem, const char *path)
{
    return std::binary_search(by_stem.items, by_stem.items + by_stem.count, path, stem_less);
}

bool tree_scan(Tree *tree)
{
    tree->scanned = true;
    tree->images = tree->others = {};
    auto take = [&](const char *path) {
        return add_path(tree, named_like_image(path) ? &tree->images : &tree->others,
                        arena_printf(tree->arena, tree->err, "%s", path));
    };
    if (!walk_files(tree->root, take, tree->err)) return false;
    tree->images_by_stem = tree_sort_by_stem(tree, tree->images);
    return tree->images_by_stem.items != nullptr;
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
                 {"eval", SPLIT_VALID},  {"test", SPLIT_TEST},      {"testing", SPLIT_TEST}};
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

// Such as JPEGImages, beside which lie folders of masks with the same stems.
static bool lies_in_images_folder(const Tree *tree, const char *path)
{
    return strcasestr(path + strlen(tree->root), "images/") != nullptr;
}

// A mask may lie nearer to the annotations than its photo does, so the extension counts before that.
const char *tree_find(const Tree *tree, Paths by_stem, const char *written, const char *naming_file, Split split,
                      const char **rival)
{
    auto fitness = [&](const char *file) {
        return std::array<int, 5>{shared_parents(written, file), split && tree_split(tree, file, true) == split,
                                  path_has_extension(file, {path_extension(written)}),
                                  shared_ancestors(naming_file, file), lies_in_images_folder(tree, file)};
    };
    auto [begin, end] = std::equal_range(by_stem.items, by_stem.items + by_stem.count, written, stem_less);
    const char *best = nullptr;
    *rival = nullptr;
    for (const char **file = begin; file < end; file++) {
        if (!best || fitness(*file) > fitness(best))
            best = *file, *rival = nullptr;
        else if (fitness(*file) == fitness(best))
            *rival = *file;
    }
    return *rival ? nullptr : best;
}
