#include "data/cache.h"

#include <stdio.h>
#include <string.h>

#include <algorithm>
#include <atomic>

#include "base/text.h"
#include "data/upload.h"

static bool on_gpu(const Cache *cache)
{
    return cache->device->hardware.backend == BACKEND_GPU;
}

static size_t less_or_zero(size_t room, size_t taken)
{
    return room > taken ? room - taken : 0;
}

static size_t bytes_in(const Cache *cache, CachePlace place)
{
    size_t bytes = 0;
    for (int i = 0; i < cache->dataset->count; i++)
        if (cache->entries[i].place == place) bytes += cache_bytes(&cache->entries[i]);
    return bytes;
}

static int count_in(const Cache *cache, CachePlace place)
{
    int count = 0;
    for (int i = 0; i < cache->dataset->count; i++) count += cache->entries[i].place == place;
    return count;
}

// A request holds each image once: any of them, so the largest, or under `single_use` a run of consecutive ones.
static bool measure_request(Cache *cache, Error *err)
{
    int count = cache->dataset->count, run = cache->options.request_size;
    Arena scratch = {};
    size_t *sizes = ARENA_NEW(&scratch, size_t, count, err);
    if (!sizes) return false;
    for (int i = 0; i < count; i++)
        sizes[i] = cache->entries[i].place == PLACE_DEVICE ? 0 : cache_bytes(&cache->entries[i]);
    if (!cache->options.single_use) std::sort(sizes, sizes + count);
    size_t bytes = cache->request_bytes = 0;
    for (int i = 0; i < count; i++) {
        bytes = bytes + sizes[i] - (i >= run ? sizes[i - run] : 0);
        cache->request_bytes = std::max(cache->request_bytes, bytes);
    }
    arena_free(&scratch);
    return true;
}

// Gives `place` to each image that has none yet and still fits.
static void assign(Cache *cache, CachePlace place, size_t room)
{
    for (int i = 0; i < cache->dataset->count; i++) {
        CacheEntry *entry = &cache->entries[i];
        if (entry->place != PLACE_FILE || cache_bytes(entry) > room) continue;
        entry->place = place;
        room -= cache_bytes(entry);
    }
}

static bool choose_places(Cache *cache, Error *err)
{
    size_t room = on_gpu(cache) ? cache->options.device_room : cache->options.host_room;
    if (bytes_in(cache, PLACE_FILE) > room) {
        if (!measure_request(cache, err)) return false;
        room = less_or_zero(room, STORE_AHEAD * cache->request_bytes);
    }
    assign(cache, PLACE_DEVICE, room);
    size_t staging = uploader_host_bytes(cache->device, pool_size(cache->device->pool));
    if (on_gpu(cache)) assign(cache, PLACE_HOST, less_or_zero(cache->options.host_room, staging));
    return true;
}

static void hand_out(Cache *cache, CachePlace place, uint8_t *memory)
{
    for (int i = 0; i < cache->dataset->count; i++) {
        if (cache->entries[i].place != place) continue;
        cache->entries[i].image.pixels = memory;
        memory += cache_bytes(&cache->entries[i]);
    }
}

static bool allocate(Cache *cache, Error *err)
{
    if (size_t bytes = bytes_in(cache, PLACE_DEVICE)) {
        Device *device = cache->device;
        cache->device_memory = (uint8_t *)device->allocate(device, MEMORY_DEVICE, bytes, "the image cache", err);
        if (!cache->device_memory) return false;
        hand_out(cache, PLACE_DEVICE, cache->device_memory);
    }
    uint8_t *host_memory = ARENA_NEW(&cache->arena, uint8_t, bytes_in(cache, PLACE_HOST), err);
    if (host_memory) hand_out(cache, PLACE_HOST, host_memory);
    return host_memory;
}

static bool fail_in_list(const Cache *cache, const Sample *s, const Error *fault, Error *err)
{
    return s->line > 0 ? fail(err, "%s:%d: %s", text_show(cache->dataset->list).text, s->line, fault->message)
                       : fail_with(err, fault);
}

static bool verify(const Cache *cache, int sample, Error *err)
{
    const Sample *s = &cache->dataset->samples[sample];
    Error fault = {};
    return image_verify(s->path, cache->options.format, &fault) || fail_in_list(cache, s, &fault, err);
}

bool cache_decode(const Cache *cache, int sample, Image *image, Error *err)
{
    const Sample *s = &cache->dataset->samples[sample];
    const Image *expected = &cache->entries[sample].image;
    Error fault = {};
    if (image_load(s->path, cache->options.format, cache->options.max_side, image, &fault)) {
        if (image->w == expected->w && image->h == expected->h) return true;
        image_free(image);
        fail(&fault, "%s: the image is no longer %d x %d pixels; leave the files alone during a run",
             text_show(s->path).text, s->w, s->h);
    }
    return fail_in_list(cache, s, &fault, err);
}

bool cache_report_damage(const Cache *cache, const FaultTally *damaged, Error *err)
{
    const Dataset *dataset = cache->dataset;
    bool skip = cache->options.skip_bad && damaged->count < dataset->count;
    char outcome[96] = "replace them, or take them off the list; -skip_bad goes on without them";
    if (skip) snprintf(outcome, sizeof outcome, "left out %d of %d images", (int)damaged->count, dataset->count);
    if (damaged->count == dataset->count) snprintf(outcome, sizeof outcome, "none of its images can be used");
    tally_report(damaged, text_show(dataset->list).text, "images that do not decode", outcome, skip ? nullptr : err);
    return skip || damaged->count == 0;
}

// The pass over all images at the start.
struct Filling {
    Uploader uploader;
    const char **damage;  // per sample: why it does not decode, or null
    struct Scratch {
        Arena arena;
        Error err;  // faults of the machine, not of an image
    } * workers;
    std::atomic<bool> stopped;
};

static bool fill_entry(Cache *cache, Filling *filling, int sample, int worker)
{
    Filling::Scratch *own = &filling->workers[worker];
    CacheEntry *entry = &cache->entries[sample];
    bool kept = entry->place != PLACE_FILE;
    Image image = {};
    Error fault = {};
    if (!(kept ? cache_decode(cache, sample, &image, &fault) : verify(cache, sample, &fault))) {
        filling->damage[sample] = arena_printf(&own->arena, &own->err, "%s", fault.message);
        return filling->damage[sample];
    }
    if (!kept) return true;
    image_mean(&image, entry->mean);
    entry->has_mean = true;
    if (entry->place == PLACE_HOST) memcpy(entry->image.pixels, image.pixels, image_bytes(&image));
    bool ok = entry->place != PLACE_DEVICE ||
              upload(&filling->uploader, worker, entry->image.pixels, image.pixels, image_bytes(&image), &own->err);
    image_free(&image);
    return ok;
}

// Reports the damaged images in list order, or under `skip_bad` drops them.
static bool settle_damage(Cache *cache, const char *const *damage, Arena *scratch, Error *err)
{
    Dataset *dataset = cache->dataset;
    FaultTally damaged = {};
    for (int i = 0; i < dataset->count; i++)
        if (damage[i]) tally_add(&damaged, damage[i], scratch, err);
    if (!cache_report_damage(cache, &damaged, err)) return false;
    int kept = 0;
    for (int i = 0; i < dataset->count; i++) {
        if (damage[i]) continue;
        dataset->samples[kept] = dataset->samples[i];
        cache->entries[kept++] = cache->entries[i];
    }
    dataset->count = kept;
    return true;
}

static bool fill(Cache *cache, Arena *scratch, Error *err)
{
    Device *device = cache->device;
    int count = cache->dataset->count, workers = pool_size(device->pool);
    Filling filling = {};
    filling.damage = ARENA_NEW(scratch, const char *, count, err);
    filling.workers = ARENA_NEW(scratch, Filling::Scratch, workers, err);
    if (!filling.damage || !filling.workers) return false;
    bool ok = uploader_open(&filling.uploader, device, workers, scratch, err);
    if (ok)
        pool_for(device->pool, count, [&](int sample, int worker) {
            if (!filling.stopped && !fill_entry(cache, &filling, sample, worker)) filling.stopped = true;
        });
    for (int i = 0; i < workers; i++) {
        if (ok && failed(&filling.workers[i].err)) ok = fail_with(err, &filling.workers[i].err);
        arena_adopt(scratch, &filling.workers[i].arena);
    }
    ok = ok && device->finish(device, QUEUE_TRANSFER, err);
    uploader_close(&filling.uploader);
    return ok && settle_damage(cache, filling.damage, scratch, err);
}

CacheEntry cache_entry(const Sample *sample, const StoreOptions *options)
{
    CacheEntry entry = {PLACE_FILE, {0, 0, options->format.channels, nullptr}, false, {}};
    image_reduced_size(sample->w, sample->h, options->max_side, &entry.image.w, &entry.image.h);
    return entry;
}

bool cache_open(Cache *cache, Device *device, Dataset *dataset, const StoreOptions *options, Error *err)
{
    *cache = {device, dataset, *options, {}, nullptr, nullptr, 0};
    cache->entries = ARENA_NEW(&cache->arena, CacheEntry, dataset->count, err);
    if (!cache->entries) return false;
    for (int i = 0; i < dataset->count; i++) cache->entries[i] = cache_entry(&dataset->samples[i], options);
    Arena scratch = {};
    bool ok = options->single_use || (choose_places(cache, err) && allocate(cache, err) && fill(cache, &scratch, err));
    arena_free(&scratch);
    return ok && measure_request(cache, err);
}

void cache_close(Cache *cache)
{
    if (cache->device_memory) cache->device->release(cache->device, MEMORY_DEVICE, cache->device_memory);
    arena_free(&cache->arena);
    *cache = {};
}

void cache_describe(const Cache *cache, char *text, size_t size)
{
    const char *phrases[PLACE_COUNT] = {on_gpu(cache) ? "cached on the GPU" : "cached in memory",
                                        "cached in host memory", "decoded as needed"};
    int total = cache->dataset->count;
    char line[256];  // enough for all three places with the longest numbers
    int length = snprintf(line, sizeof line, "%d image%s", total, total == 1 ? "" : "s");
    for (int place = 0; place < PLACE_COUNT; place++) {
        int count = count_in(cache, (CachePlace)place);
        if (count == 0) continue;
        char share[16] = "all";
        if (count < total) snprintf(share, sizeof share, "%d", count);
        length += snprintf(line + length, sizeof line - length, ", %s %s (%zu MiB)", share, phrases[place],
                           (bytes_in(cache, (CachePlace)place) + MIB - 1) / MIB);
    }
    snprintf(text, size, "%s", line);
}
