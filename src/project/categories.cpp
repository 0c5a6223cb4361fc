#include "project/categories.h"

#include <string.h>

#include <string_view>
#include <tuple>

#include "base/argsort.h"
#include "base/text.h"

int categories_add(Categories *table, Collection *c, Category category)
{
    Category *copy = ARENA_NEW(&c->arena, Category, 1, c->err);
    char *name = arena_strdup(&c->arena, category.name, c->err);
    if (!copy || !name) return -1;
    *copy = category;
    copy->name = text_trim(name);
    return arena_append(&c->arena, &table->items, &table->count, copy, c->err) ? table->count - 1 : -1;
}

// The classes that a file of names has given come first in `all`, and then the table.
struct Mentions {
    Collection *collection;
    Category **all;
    int given, count;
    int *leader;  // for each mention, the one that stands for its class
};

// ---------------------------------------------------------------- which mentions are one class

// A file's mentions lie side by side.
static int max_ids_in_one_file(const Mentions *n, const int *begin, const int *end)
{
    int longest = 1;
    for (int run = 1; begin + 1 < end; begin++) {
        const Category *a = n->all[begin[0]], *b = n->all[begin[1]];
        run = a->id && a->file == b->file ? run + 1 : 1;
        longest = max_int(longest, run);
    }
    return longest;
}

// Mentions of one name are one class, since each file may number them in its own way. But if a file has several ids
// for the name, each id is a class.
static bool join_namesakes(const Mentions *n, int *begin, int *end)
{
    int *own = std::find_if(begin, end, [=](int i) { return i >= n->given; });
    int ids = max_ids_in_one_file(n, own, end), found = 0;
    auto id_less = [=](int a, int b) {
        const Category *p = n->all[a], *q = n->all[b];
        return ids > 1 && (p->rank != q->rank ? p->rank < q->rank : strcmp(p->id, q->id) < 0);
    };
    std::stable_sort(own, end, id_less);
    for (int *i = own, leader = 0; i < end; i++) {
        if (i == own || id_less(i[-1], *i)) leader = ++found <= own - begin ? begin[found - 1] : *i;
        n->leader[*i] = leader;
        const Category *mention = n->all[*i];
        if (found > ids)
            return fail_at(n->collection->err, mention->file, mention->line,
                           "several categories are called \"%s\", and the files do not agree on their ids; give "
                           "each a name of its own",
                           text_show(mention->name).text);
    }
    return true;
}

static bool find_leaders(const Mentions *n)
{
    Collection *c = n->collection;
    auto less = [=](int a, int b) { return strcmp(n->all[a]->name, n->all[b]->name) < 0; };
    int *order = argsort(n->count, less, &c->arena, c->err);
    if (!order) return false;
    for (int *begin = order, *end; begin < order + n->count; begin = end) {
        end = std::upper_bound(begin, order + n->count, *begin, less);
        if (!join_namesakes(n, begin, end)) return false;
    }
    return true;
}

// ---------------------------------------------------------------- their order

static int64_t as_number(const char *name)
{
    int64_t number = INT64_MAX;
    text_int64(name, &number);
    return number;
}

static bool ranks_agree(const Mentions *n)
{
    for (int i = n->given; i < n->count; i++) {
        int64_t rank = n->all[i]->rank;
        if (n->leader[i] >= n->given && rank != CATEGORY_UNRANKED && rank != n->all[n->leader[i]]->rank) return false;
    }
    return true;
}

// By rank, and file by file if the files rank differently. Labels that no file ranks follow by their names, with
// numbers in their own order.
static void sort_new_classes(const Mentions *n, int *begin, int *end)
{
    bool agree = ranks_agree(n);
    auto key = [=](int i) {
        const Category *m = n->all[i];
        using Key = std::tuple<bool, std::string_view, int64_t, std::string_view>;
        return m->rank == CATEGORY_UNRANKED ? Key{true, "", as_number(m->name), m->name}
                                            : Key{false, agree ? "" : m->file, m->rank, ""};
    };
    std::stable_sort(begin, end, [&](int a, int b) { return key(a) < key(b); });
}

// ---------------------------------------------------------------- numbering

static bool is_utf8(const char *text)
{
    while (*text && text_character_bytes(text)) text += text_character_bytes(text);
    return !*text;
}

static bool shares_no_given_name(const Mentions *n)
{
    return n->given > 0 && n->given < n->count &&
           std::none_of(n->leader + n->given, n->leader + n->count, [=](int leader) { return leader < n->given; });
}

// Such a file of names is a stray one, unless the labels are numbers. They may then stand for its lines, and nothing
// tells whether they count from 0 or from 1.
static bool drop_given_names(const Mentions *n)
{
    Collection *c = n->collection;
    const Category *first = n->all[n->given];
    ShownText names = text_show(c->names_file ? c->names_file : "the file of names");
    if (std::all_of(n->all + n->given, n->all + n->count, [](Category *m) { return as_number(m->name) != INT64_MAX; }))
        return fail_at(c->err, first->file, first->line,
                       "the labels are numbers, such as %s, but %s has none of them; write the names into the "
                       "annotations, or move that file away to keep the numbers",
                       first->name, names.text);
    note("%s has none of the annotations' labels, so their own names are used instead", names.text);
    c->classes = 0;
    c->names_file = nullptr;
    return true;
}

static bool add_new_classes(const Mentions *n)
{
    Collection *c = n->collection;
    int *fresh = ARENA_NEW(&c->arena, int, n->count, c->err), *end = fresh;
    if (!fresh) return false;
    for (int i = n->given; i < n->count; i++)
        if (n->leader[i] == i) *end++ = i;
    sort_new_classes(n, fresh, end);
    for (const int *i = fresh; i < end; i++) {
        Category *m = n->all[*i];
        if (!is_utf8(m->name))
            return fail_at(c->err, m->file, m->line, "the label \"%s\" is not UTF-8; save the file as UTF-8",
                           text_show(m->name).text);
        m->class_id = c->classes;
        if (!collection_add_class(c, m->name)) return false;
    }
    if (end > fresh && c->classes > end - fresh)
        note("The file of names lacks %d of the labels, such as \"%s\"; they are added after its own",
             (int)(end - fresh), text_show(n->all[*fresh]->name).text);
    return true;
}

bool categories_number(const Categories *table, Collection *c)
{
    int count = c->classes + table->count;
    Mentions n = {c, ARENA_NEW(&c->arena, Category *, count, c->err), c->classes, count,
                  ARENA_NEW(&c->arena, int, count, c->err)};
    Category *given = ARENA_NEW(&c->arena, Category, n.given, c->err);
    if (!n.all || !n.leader || !given) return false;
    for (int i = 0; i < n.given; i++) {
        given[i] = {c->names[i], nullptr, i, nullptr, 0, i};
        n.all[i] = &given[i];
    }
    std::copy_n(table->items, table->count, n.all + n.given);
    if (!find_leaders(&n) || (shares_no_given_name(&n) && !drop_given_names(&n)) || !add_new_classes(&n)) return false;
    for (int i = n.given; i < count; i++) n.all[i]->class_id = n.all[n.leader[i]]->class_id;
    for (Item *item = c->items; item != c->items + c->count; item++)
        for (Annotation *a = item->boxes; a != item->boxes + item->box_count; a++)
            a->class_id = table->items[a->class_id]->class_id;
    return true;
}
