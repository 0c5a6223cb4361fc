#include "data/loader.h"

#include "data/image_cache.h"
#include "data/random_crop.h"

struct Loader {
    Arena arena;
    LoaderOptions options;
    const Dataset *dataset;
    ImageCache *image_cache;
    int64_t next_requested, next_taken;  // samples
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

// What is drawn for a sample, in two independent sequences because they are needed at different times.
enum Draw { DRAW_IMAGES, DRAW_LAYOUT };

static Random sample_random(const Loader *loader, int64_t transform, Draw draw)
{
    return random_fork(random_start(loader->options.seed, RANDOM_AUGMENT, transform), draw);
}

static int draw_image_count(const Loader *loader, int64_t transform, Random *random)
{
    return transform < loader->options.mixed_until ? augment_draw_images(&loader->options.augmentation, random) : 1;
}

static void request_samples(Loader *loader)
{
    int size = loader->dataset->count, count = 0;
    for (int i = 0; i < loader->options.batch_size; i++) {
        int64_t transform = loader->next_requested++;
        Random epoch = random_start(loader->options.seed, RANDOM_ORDER, transform / size);
        loader->samples[count++] = permute(epoch, (int)(transform % size), size);
        Random random = sample_random(loader, transform, DRAW_IMAGES);
        for (int others = draw_image_count(loader, transform, &random) - 1; others > 0; others--)
            loader->samples[count++] = random_int(&random, 0, size - 1);
    }
    loader->next_requested += loader->options.gap;
    image_cache_request(loader->image_cache, loader->samples, count);
}

static bool open_image_cache(Loader *loader, Device *device, Dataset *dataset, Error *err)
{
    const LoaderOptions *options = &loader->options;
    if (dataset->count == 0) return fail(err, "%s: no images to train on; list at least one", dataset->list);
    ImageCacheOptions image_cache = {};
    image_cache.format = options->format;
    image_cache.max_side = 2 * max_int(options->largest_side, options->augmentation.cropping.maximum);
    image_cache.request_size = options->batch_size * augment_max_images(&options->augmentation);
    image_cache.device_budget = options->device_budget;
    image_cache.host_budget = options->host_budget;
    image_cache.skip_bad = options->skip_bad;
    image_cache.substitute = true;
    loader->samples = ARENA_NEW(&loader->arena, int, image_cache.request_size, err);
    loader->sources = ARENA_NEW(&loader->arena, Source, image_cache.request_size, err);
    if (loader->samples && loader->sources) loader->image_cache = image_cache_open(device, dataset, &image_cache, err);
    return loader->image_cache;
}

Loader *loader_open(Device *device, Dataset *dataset, const LoaderOptions *options, Error *err)
{
    Arena arena = {};
    Loader *loader = ARENA_NEW(&arena, Loader, 1, err);
    if (!loader) return nullptr;
    *loader = {arena, *options, dataset, nullptr, options->first_sample, options->first_sample, nullptr, nullptr};
    if (!open_image_cache(loader, device, dataset, err)) {
        loader_close(loader);
        return nullptr;
    }
    char description[256];
    image_cache_describe(loader->image_cache, description, sizeof description);
    note("%s", description);
    for (int i = 0; i < PREFETCH_DEPTH; i++) request_samples(loader);
    return loader;
}

void loader_close(Loader *loader)
{
    if (!loader) return;
    image_cache_close(loader->image_cache);
    arena_free(&loader->arena);
}

bool loader_next(Loader *loader, int w, int h, InputTransform *transforms, int *first_gt, GroundTruth *gt_boxes,
                 Error *err)
{
    if (!image_cache_take(loader->image_cache, loader->samples, loader->sources, err)) return false;
    auto compose = loader->options.augmentation.crops ? random_crop : augment;
    first_gt[0] = 0;
    for (int i = 0, used = 0; i < loader->options.batch_size; i++) {
        int64_t transform = loader->next_taken++;
        Random random = sample_random(loader, transform, DRAW_IMAGES);
        LabelledSource images[MOSAIC_IMAGES];
        int count = draw_image_count(loader, transform, &random);
        for (int k = 0; k < count; k++, used++) {
            const Sample *sample = &loader->dataset->samples[loader->samples[used]];
            images[k] = {loader->sources[used], sample->gt_boxes, sample->gt_count, sample->polygons};
        }
        int placed = compose(&loader->options.augmentation, sample_random(loader, transform, DRAW_LAYOUT), images,
                             count, w, h, &transforms[i], gt_boxes + first_gt[i]);
        first_gt[i + 1] = first_gt[i] + placed;
    }
    loader->next_taken += loader->options.gap;
    return true;
}

bool loader_release(Loader *loader, Error *err)
{
    if (!image_cache_release(loader->image_cache, err)) return false;
    request_samples(loader);
    return true;
}
