#include "init/split.h"

#include <string.h>

#include "base/checksum.h"
#include "base/order.h"
#include "base/path.h"
#include "base/random.h"

constexpr int VALID_PERCENT = 20, MOST_VALID_IMAGES = 5000;

static int count_of(const Collection *c, Split split)
{
    return (int)std::count_if(c->items, c->items + c->count, [&](const Item &item) { return item.split == split; });
}

static void reassign(Collection *c, Split from, Split to)
{
    for (Item *item = c->items; item != c->items + c->count; item++)
        if (item->split == from) item->split = to;
}

// A competition keeps the labels of its test images to itself.
static void drop_unlabelled_tests(Collection *c)
{
    auto is_labelled_test = [=](const Item &item) {
        return item.split == SPLIT_TEST && (item.source ? item.box_count > 0 : has_label_file(item.image, c->err));
    };
    int tests = count_of(c, SPLIT_TEST);
    if (tests == 0 || std::any_of(c->items, c->items + c->count, is_labelled_test)) return;
    reassign(c, SPLIT_TEST, SPLIT_LEFT_OUT);
    note("The %d images of the test split have no labels, and are left out", tests);
}

bool split_keep(Collection *c)
{
    reassign(c, SPLIT_UNSAID, SPLIT_TRAIN);
    drop_unlabelled_tests(c);
    int tests = count_of(c, SPLIT_TEST), valid = count_of(c, SPLIT_VALID);
    if (count_of(c, SPLIT_TRAIN) == 0 || valid + tests == 0) return false;
    reassign(c, SPLIT_TEST, valid ? SPLIT_LEFT_OUT : SPLIT_VALID);
    if (tests) note("The %d images of the test split %s", tests, valid ? "are left out" : "serve for validation");
    return true;
}

// An image's lot follows from its name, so the layout plays no part, and a few more images hardly change the split.
bool split_draw(Collection *c, uint64_t seed)
{
    uint64_t *lots = ARENA_NEW(&c->arena, uint64_t, c->count, c->err);
    if (!lots) return false;
    for (int i = 0; i < c->count; i++) {
        const char *name = path_name(c->items[i].image);
        Random random = random_start(seed, RANDOM_SPLIT, checksum_add(0, name, strlen(name)));
        lots[i] = random_bits(&random);
    }
    auto less = [=](int a, int b) { return lots[a] < lots[b]; };
    const int *order = order_by(c->count, less, &c->arena, c->err);
    if (!order) return false;
    int valid = clamp_int((int64_t)c->count * VALID_PERCENT / 100, 1, MOST_VALID_IMAGES);
    for (int i = 0; i < c->count; i++) c->items[order[i]].split = i < valid ? SPLIT_VALID : SPLIT_TRAIN;
    c->difficult_list = nullptr;
    note("The data set has no split, so %d of its %d images were drawn for validation, with seed %llu", valid, c->count,
         (unsigned long long)seed);
    return true;
}
