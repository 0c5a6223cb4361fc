#include "data/loader.h"

#include "data/crop.h"
#include "data/store.h"

struct Loader {
    Arena arena;
    LoaderOptions options;
    const Dataset *dataset;
    Store *store;
    int64_t next_requested, next_taken;  // pictures
    int *samples;                        // these two hold one request
    Source *sources;
};

// Where `index` goes in a random permutation of [0, count). A Feistel network permutes the numbers below a power of
// four, and is applied again while the result is out of range.
static int permute(Random key, int index, int count)
{
    constexpr int ROUNDS = 8;
    int half_bits = 3;  // narrower halves mix badly
    while ((int64_t)1 << 2 * half_bits < count) half_bits++;
    uint64_t value = index, mask = ((uint64_t)1 << half_bits) - 1;
    do {
        Random keys = key;
        for (int round = 0; round < ROUNDS; round++) {
            uint64_t high = value >> half_bits, low = value & mask;
            value = low << half_bits | ((high ^ random_mix(random_bits(&keys) + low)) & mask);
        }
    } while (value >= (uint64_t)count);
    return (int)value;
}

// What is drawn for a picture, in two independent sequences because they are needed at different times.
enum Draw { DRAW_IMAGES, DRAW_LAYOUT };

static Random picture_random(const Loader *loader, int64_t picture, Draw draw)
{
    return random_fork(random_start(loader->options.seed, RANDOM_AUGMENT, picture), draw);
}

static int draw_image_count(const Loader *loader, int64_t picture, Random *random)
{
    return picture < loader->options.mixed_until ? augment_draw_images(&loader->options.augmentation, random) : 1;
}

static void request_pictures(Loader *loader)
{
    int size = loader->dataset->count, count = 0;
    for (int i = 0; i < loader->options.pictures; i++) {
        int64_t picture = loader->next_requested++;
        Random epoch = random_start(loader->options.seed, RANDOM_ORDER, picture / size);
        loader->samples[count++] = permute(epoch, (int)(picture % size), size);
        Random random = picture_random(loader, picture, DRAW_IMAGES);
        for (int others = draw_image_count(loader, picture, &random) - 1; others > 0; others--)
            loader->samples[count++] = random_int(&random, 0, size - 1);
    }
    loader->next_requested += loader->options.gap;
    store_request(loader->store, loader->samples, count);
}

static bool open_store(Loader *loader, Device *device, Dataset *dataset, Error *err)
{
    const LoaderOptions *options = &loader->options;
    if (dataset->count == 0) return fail(err, "%s: no images to train on; list at least one", dataset->list);
    StoreOptions store = {};
    store.format = options->format;
    store.max_side = 2 * max_int(options->largest_side, options->augmentation.cropping.most);
    store.request_size = options->pictures * augment_most_images(&options->augmentation);
    store.device_room = options->device_room;
    store.host_room = options->host_room;
    store.skip_bad = options->skip_bad;
    store.substitute = true;
    loader->samples = ARENA_NEW(&loader->arena, int, store.request_size, err);
    loader->sources = ARENA_NEW(&loader->arena, Source, store.request_size, err);
    if (loader->samples && loader->sources) loader->store = store_open(device, dataset, &store, err);
    return loader->store;
}

Loader *loader_open(Device *device, Dataset *dataset, const LoaderOptions *options, Error *err)
{
    Arena arena = {};
    Loader *loader = ARENA_NEW(&arena, Loader, 1, err);
    if (!loader) return nullptr;
    *loader = {arena, *options, dataset, nullptr, options->first_picture, options->first_picture, nullptr, nullptr};
    if (!open_store(loader, device, dataset, err)) {
        loader_close(loader);
        return nullptr;
    }
    char description[256];
    store_describe(loader->store, description, sizeof description);
    note("%s", description);
    for (int i = 0; i < STORE_AHEAD; i++) request_pictures(loader);
    return loader;
}

void loader_close(Loader *loader)
{
    if (!loader) return;
    store_close(loader->store);
    arena_free(&loader->arena);
}

bool loader_next(Loader *loader, int w, int h, Picture *pictures, int *first_truth, Truth *truths, Error *err)
{
    if (!store_take(loader->store, loader->samples, loader->sources, err)) return false;
    auto compose = loader->options.augmentation.crops ? crop : augment;
    first_truth[0] = 0;
    for (int i = 0, used = 0; i < loader->options.pictures; i++) {
        int64_t picture = loader->next_taken++;
        Random random = picture_random(loader, picture, DRAW_IMAGES);
        LabelledSource images[MOSAIC_IMAGES];
        int count = draw_image_count(loader, picture, &random);
        for (int k = 0; k < count; k++, used++) {
            const Sample *sample = &loader->dataset->samples[loader->samples[used]];
            images[k] = {loader->sources[used], sample->truths, sample->truth_count};
        }
        int placed = compose(&loader->options.augmentation, picture_random(loader, picture, DRAW_LAYOUT), images, count,
                             w, h, &pictures[i], truths + first_truth[i]);
        first_truth[i + 1] = first_truth[i] + placed;
    }
    loader->next_taken += loader->options.gap;
    return true;
}

bool loader_release(Loader *loader, Error *err)
{
    if (!store_release(loader->store, err)) return false;
    request_pictures(loader);
    return true;
}
