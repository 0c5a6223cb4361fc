#include "data/loader.h"

#include <algorithm>

#include "data/image_cache.h"
#include "data/random_crop.h"
#include "data/sample_order.h"
#include "data/tile_sampler.h"

// The windows of one request, under `tile`.
struct TileRequest {
    TileDraw *draws;
    PixelRange *crops;
};

struct Loader {
    Arena arena;
    LoaderOptions options;
    const Dataset *dataset;
    ImageCache *image_cache;
    int64_t next_requested, next_taken;  // samples
    int *samples, *lifetimes;            // these three hold one request
    Source *sources;
    SampleOrder order;

    // With tiles only:
    TileSampler tiles;
    TileRequest requests[PREFETCH_DEPTH];
    int64_t requests_made, requests_taken;
    GroundTruth *near_boxes;  // these two hold the labels within the crops of one sample
    Polygon *near_polygons;
};

// What is drawn for a sample, in independent sequences because they are needed at different times.
enum Draw { DRAW_IMAGES, DRAW_LAYOUT, DRAW_TILES };

static Random sample_random(const Loader *loader, int64_t transform, Draw draw)
{
    return random_fork(random_start(loader->options.seed, RANDOM_AUGMENT, transform), draw);
}

static int draw_image_count(const Loader *loader, int64_t transform, Random *random)
{
    return transform < loader->options.mixed_until ? augment_draw_images(&loader->options.augmentation, random) : 1;
}

static bool has_tiles(const Loader *loader)
{
    return loader->options.augmentation.tile > 0;
}

// The second mosaic of a pair has the images of the first, each in the opposite quadrant. So it costs no decoding.
static int image_of_patch(int patch)
{
    return patch < MOSAIC_IMAGES ? patch : MOSAIC_PAIR_IMAGES - 1 - patch;
}

// What a sample takes of a request: an entry for each image, or with tiles one for each patch's crop.
static int entries_for(const Augmentation *a, int patches)
{
    return a->tile > 0 ? patches : min_int(patches, MOSAIC_IMAGES);
}

// Without pixels or labels.
static LabelledSource tile_outline(const Loader *loader, TileDraw draw)
{
    const Sample *s = &loader->dataset->samples[draw.sample];
    return {{nullptr, s->w, s->h, {}}, nullptr, 0, nullptr, loader->tiles.size, draw.center};
}

// Entries [first, last) of `samples` are one sample's cells, and become their images. The sample is composed ahead of
// its time, to learn which pixels it needs.
static void request_tiles(Loader *loader, int64_t number, int first, int last, TileRequest *request)
{
    const LoaderOptions *o = &loader->options;
    Random random = sample_random(loader, number, DRAW_TILES);
    LabelledSource images[MOSAIC_PAIR_IMAGES];
    for (int i = first; i < last; i++) {
        request->draws[i] = tile_draw(&loader->tiles, loader->samples[i], &random);
        loader->samples[i] = request->draws[i].sample;
        images[i - first] = tile_outline(loader, request->draws[i]);
    }
    InputTransform transform;
    augment(&o->augmentation, sample_random(loader, number, DRAW_LAYOUT), images, last - first, o->w, o->h, &transform,
            loader->near_boxes);
    for (int i = first; i < last; i++) request->crops[i] = tile_crop(&o->augmentation, &transform.patches[i - first]);
}

// How many of this rank's requests it takes to get through so many iterations.
static int requests_in(const LoaderOptions *options, int iterations)
{
    return (int)ceil_div((int64_t)iterations * options->iteration_size, options->batch_size + options->gap);
}

static void request_samples(Loader *loader)
{
    TileRequest *request = &loader->requests[loader->requests_made++ % PREFETCH_DEPTH];
    int count = 0;
    for (int i = 0; i < loader->options.batch_size; i++) {
        int64_t transform = loader->next_requested++;
        Random random = sample_random(loader, transform, DRAW_IMAGES);
        int first = count, patches = draw_image_count(loader, transform, &random);
        OrderedImage images[MOSAIC_IMAGES];
        sample_order_images(&loader->order, transform, min_int(patches, MOSAIC_IMAGES), &random, images);
        for (int k = 0; k < entries_for(&loader->options.augmentation, patches); k++, count++) {
            loader->samples[count] = images[image_of_patch(k)].index;
            loader->lifetimes[count] = requests_in(&loader->options, images[image_of_patch(k)].lifetime);
        }
        if (has_tiles(loader)) request_tiles(loader, transform, first, count, request);
    }
    loader->next_requested += loader->options.gap;
    image_cache_request(loader->image_cache, loader->samples, count, request->crops, loader->lifetimes);
}

static int request_size(const LoaderOptions *options)
{
    return options->batch_size * entries_for(&options->augmentation, augment_max_images(&options->augmentation));
}

// Tiles have nothing to gain, as each is another part of its image.
static int echo_of(const Loader *loader)
{
    return loader->dataset->count > MAX_UNECHOED_IMAGES && !has_tiles(loader) ? loader->options.augmentation.echo : 0;
}

// Those of this rank's lanes, and those that arrive for the open requests.
static int live_images(const LoaderOptions *options, int echo)
{
    return (requests_in(options, sample_order_live_images()) + (int)ceil_div(PREFETCH_DEPTH, echo)) *
           options->batch_size;
}

static bool open_image_cache(Loader *loader, Device *device, Dataset *dataset, Error *err)
{
    const LoaderOptions *options = &loader->options;
    if (dataset->count == 0) return fail(err, "%s: no images to train on; list at least one", dataset->list);
    ImageCacheOptions image_cache = {};
    image_cache.format = options->format;
    if (has_tiles(loader))
        image_cache.crop_bytes =
            options->batch_size * tile_crop_limit(&options->augmentation) * options->format.channels;
    else
        image_cache.max_side = 2 * max_int(options->largest_side, options->augmentation.cropping.maximum);
    image_cache.request_size = request_size(options);
    image_cache.device_budget = options->device_budget;
    image_cache.host_budget = options->host_budget;
    image_cache.device_limit = options->device_limit;
    if (int echo = echo_of(loader)) image_cache.live_images = live_images(options, echo);
    image_cache.skip_bad = options->skip_bad;
    image_cache.substitute = true;
    loader->samples = ARENA_NEW(&loader->arena, int, image_cache.request_size, err);
    loader->lifetimes = ARENA_NEW(&loader->arena, int, image_cache.request_size, err);
    loader->sources = ARENA_NEW(&loader->arena, Source, image_cache.request_size, err);
    if (loader->samples && loader->lifetimes && loader->sources)
        loader->image_cache = image_cache_open(device, dataset, &image_cache, err);
    return loader->image_cache;
}

static bool open_tiles(Loader *loader, Error *err)
{
    const LoaderOptions *o = &loader->options;
    Arena *arena = &loader->arena;
    for (TileRequest &request : loader->requests)
        request = {ARENA_NEW(arena, TileDraw, request_size(o), err),
                   ARENA_NEW(arena, PixelRange, request_size(o), err)};
    loader->near_boxes = ARENA_NEW(arena, GroundTruth, (size_t)MOSAIC_PAIR_IMAGES * o->augmentation.max_gt_boxes, err);
    loader->near_polygons = ARENA_NEW(arena, Polygon, (size_t)MOSAIC_PAIR_IMAGES * o->augmentation.max_gt_boxes, err);
    TileSize size = tile_size(o->augmentation.tile, o->w, o->h);
    if (failed(err) || !tile_sampler_open(&loader->tiles, loader->dataset, size, arena, err)) return false;
    loader->order.epoch_size = loader->tiles.first[loader->dataset->count];
    note("Training on tiles of %d x %d pixels, of which an epoch has %d", size.w, size.h, loader->order.epoch_size);
    if (image_cache_streams(loader->image_cache))
        warn("some images do not fit into the cache, and each is decoded whole for every tile, which is slow; allow "
             "more memory, or cut them into smaller files");
    return true;
}

Loader *loader_open(Device *device, Dataset *dataset, const LoaderOptions *options, Error *err)
{
    Arena arena = {};
    Loader *loader = ARENA_NEW(&arena, Loader, 1, err);
    if (!loader) return nullptr;
    loader->arena = arena;
    loader->options = *options;
    loader->dataset = dataset;
    loader->next_requested = loader->next_taken = options->first_sample;
    bool ok = open_image_cache(loader, device, dataset, err);
    // The cache may have dropped some images.
    loader->order = {options->seed, dataset->count, echo_of(loader), options->iteration_size};
    if (!ok || (has_tiles(loader) && !open_tiles(loader, err))) {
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

// Entry `used` of the request, as patch `k` of its sample, with the labels that touch its crop. The cache's substitute
// for an image that has become unreadable is a crop for another place, so the patch stays blank.
static LabelledSource tile_source(Loader *loader, const TileRequest *request, int used, int k)
{
    LabelledSource image = tile_outline(loader, request->draws[used]);
    Source *fetched = &loader->sources[used];
    std::copy_n(fetched->mean, COUNT_OF(fetched->mean), image.source.mean);
    if (loader->samples[used] != request->draws[used].sample) {
        *fetched = source_crop(*fetched, 0, {0, 0, 1, 1});
        return image;
    }
    const Sample *s = &loader->dataset->samples[loader->samples[used]];
    int capacity = loader->options.augmentation.max_gt_boxes;
    GroundTruth *gt_boxes = loader->near_boxes + (size_t)k * capacity;
    Polygon *polygons = loader->near_polygons + (size_t)k * capacity;
    sample_visit_labels(s, sample_fractions(s, request->crops[used]), [&](int t) {
        if (image.gt_count == capacity) return;
        polygons[image.gt_count] = s->polygons ? s->polygons[t] : Polygon{};
        gt_boxes[image.gt_count++] = s->gt_boxes[t];
    });
    image.gt_boxes = gt_boxes;
    image.polygons = polygons;
    return image;
}

// The patch was composed from the whole image, of which only a crop is at hand.
static void move_to_crop(MosaicPatch *patch, Source fetched, PixelRange crop)
{
    std::copy_n(patch->source.mean, COUNT_OF(fetched.mean), fetched.mean);
    patch->source = fetched;
    patch->x0 -= (float)crop.left;
    patch->y0 -= (float)crop.top;
}

bool loader_next(Loader *loader, int w, int h, InputTransform *transforms, int *first_gt, GroundTruth *gt_boxes,
                 Error *err)
{
    if (!image_cache_take(loader->image_cache, loader->samples, loader->sources, err)) return false;
    auto compose = loader->options.augmentation.crops ? random_crop : augment;
    const TileRequest *request = &loader->requests[loader->requests_taken++ % PREFETCH_DEPTH];
    first_gt[0] = 0;
    for (int i = 0, used = 0; i < loader->options.batch_size; i++) {
        int64_t transform = loader->next_taken++;
        Random random = sample_random(loader, transform, DRAW_IMAGES);
        LabelledSource images[MOSAIC_PAIR_IMAGES];
        int count = draw_image_count(loader, transform, &random);
        int entries = entries_for(&loader->options.augmentation, count);
        for (int k = 0; k < entries; k++, used++) {
            const Sample *sample = &loader->dataset->samples[loader->samples[used]];
            images[k] = has_tiles(loader) ? tile_source(loader, request, used, k)
                                          : LabelledSource{loader->sources[used], sample->gt_boxes, sample->gt_count,
                                                           sample->polygons};
        }
        for (int k = entries; k < count; k++) images[k] = images[image_of_patch(k)];
        int placed = compose(&loader->options.augmentation, sample_random(loader, transform, DRAW_LAYOUT), images,
                             count, w, h, &transforms[i], gt_boxes + first_gt[i]);
        first_gt[i + 1] = first_gt[i] + placed;
        for (int k = 0, entry = used - count; has_tiles(loader) && k < count; k++, entry++)
            move_to_crop(&transforms[i].patches[k], loader->sources[entry], request->crops[entry]);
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
