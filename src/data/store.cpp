#include "data/store.h"

#include <algorithm>

#include "data/fetch.h"
#include "data/tally.h"

constexpr int CACHED = -1;

struct Request {
    int count;
    int *samples;
    int *fetches;  // for each, its index in the request's batch, or CACHED
};

struct SampleHistory {
    int fetch;    // its index in the last batch that held it
    bool broken;  // its file has failed before
};

struct Store {
    Cache cache;
    Fetcher *fetcher;  // null if everything is cached on the device
    Arena arena;
    Request requests[STORE_AHEAD];
    int64_t requested, taken, released;
    bool misused;              // a request broke the rules in store.h
    SampleHistory *histories;  // per sample
    int newly_broken;          // files that failed for the first time since one was last read
    FaultTally failures;       // of this pass, under `single_use`
};

int store_fitting_request_size(const Dataset *dataset, const StoreOptions *options, size_t room)
{
    auto bytes_of = [&](int sample) {
        CacheEntry entry = cache_entry(&dataset->samples[sample], options);
        return STORE_AHEAD * cache_bytes(&entry);
    };
    int size = options->request_size;
    size_t bytes = 0;  // for the samples [first, last]
    for (int first = 0, last = 0; last < dataset->count; last++) {
        bytes += bytes_of(last);
        if (last - first == size) bytes -= bytes_of(first++);
        while (bytes > room && first < last) {
            bytes -= bytes_of(first++);
            size = last - first + 1;
        }
    }
    return size;
}

static bool open_requests(Store *store, Error *err)
{
    int size = store->cache.options.request_size;
    for (Request &request : store->requests) {
        request.samples = ARENA_NEW(&store->arena, int, size, err);
        request.fetches = ARENA_NEW(&store->arena, int, size, err);
        if (!request.samples || !request.fetches) return false;
    }
    if (store->cache.request_bytes == 0) return true;
    store->histories = ARENA_NEW(&store->arena, SampleHistory, store->cache.dataset->count, err);
    if (store->histories) store->fetcher = fetcher_open(&store->cache, err);
    return store->fetcher;
}

Store *store_open(Device *device, Dataset *dataset, const StoreOptions *options, Error *err)
{
    Arena arena = {};
    Store *store = ARENA_NEW(&arena, Store, 1, err);
    if (!store) return nullptr;
    store->arena = arena;
    if (cache_open(&store->cache, device, dataset, options, err) && open_requests(store, err)) return store;
    store_close(store);
    return nullptr;
}

void store_close(Store *store)
{
    if (!store) return;
    Error ignored = {};
    store->cache.device->finish(store->cache.device, QUEUE_COMPUTE, &ignored);  // it may still read our pixels
    fetcher_close(store->fetcher);
    cache_close(&store->cache);
    arena_free(&store->arena);
}

static Source source_of(const CacheEntry *entry, const uint8_t *pixels)
{
    return {pixels, entry->image.w, entry->image.h, {entry->mean[0], entry->mean[1], entry->mean[2]}};
}

// Lays out in the transfer buffer, once each, the images that are not on the device. False if they do not fit.
static bool gather_batch(Store *store, Request *request, FetchBatch *batch)
{
    size_t used = 0;
    batch->count = 0;
    for (int i = 0; i < request->count; i++) {
        int sample = request->samples[i];
        const CacheEntry *entry = &store->cache.entries[sample];
        if (entry->place == PLACE_DEVICE) continue;
        SampleHistory *history = &store->histories[sample];
        if (history->fetch >= batch->count || batch->fetches[history->fetch].sample != sample) {
            if (used + cache_bytes(entry) > store->cache.request_bytes) return false;
            history->fetch = batch->count++;
            bool retry = store->cache.options.substitute && !history->broken;
            batch->fetches[history->fetch] = {sample, retry, !entry->has_mean, source_of(entry, batch->buffer + used),
                                              ""};
            used += cache_bytes(entry);
        }
        request->fetches[i] = history->fetch;
    }
    return true;
}

void store_request(Store *store, const int *samples, int count)
{
    store->misused |= count > store->cache.options.request_size || store->requested - store->released == STORE_AHEAD;
    if (store->misused) return;
    int64_t number = store->requested++;
    Request *request = &store->requests[number % STORE_AHEAD];
    request->count = count;
    for (int i = 0; i < count; i++) {
        request->samples[i] = samples[i];
        request->fetches[i] = CACHED;
    }
    if (!store->fetcher) return;
    store->misused = !gather_batch(store, request, fetcher_batch(store->fetcher, number));
    if (!store->misused) fetcher_start(store->fetcher, number);
}

static void keep_means(Store *store, const FetchBatch *batch)
{
    for (const Fetch *fetch = batch->fetches; fetch != batch->fetches + batch->count; fetch++) {
        if (!fetch->lacks_mean || *fetch->fault) continue;
        CacheEntry *entry = &store->cache.entries[fetch->sample];
        std::copy_n(fetch->source.mean, COUNT_OF(entry->mean), entry->mean);
        entry->has_mean = true;
    }
}

// Counts the files that fail one after another, which tells a lost mount from a few bad images even where cached ones
// keep each request from failing whole.
static void count_failures(Store *store, const FetchBatch *batch)
{
    for (int i = 0; i < batch->count; i++) {
        const Fetch *fetch = &batch->fetches[i];
        if (store->cache.entries[fetch->sample].place != PLACE_FILE) continue;
        store->newly_broken = *fetch->fault ? store->newly_broken + !store->histories[fetch->sample].broken : 0;
    }
}

// Each image that failed gives way to the one before it in the request, which is at hand and was drawn at random too.
static bool substitute(Store *store, const FetchBatch *batch, int count, int *samples, Source *sources, Error *err)
{
    count_failures(store, batch);
    int good = count - 1;
    while (good >= 0 && !sources[good].pixels) good--;
    bool hopeless = good < 0 || store->newly_broken >= store->cache.options.request_size;
    for (int i = 0; i < batch->count; i++) {
        const Fetch *fetch = &batch->fetches[i];
        if (!*fetch->fault) continue;
        if (hopeless)
            return fail(err, "%s\n  a whole batch of images has become unreadable; is their disk still there?",
                        fetch->fault);
        bool *broken = &store->histories[fetch->sample].broken;
        if (!*broken) warn("%s; going on with other images in its place", fetch->fault);
        *broken = true;
    }
    for (int i = 0; i < count; good = i++) {
        if (sources[i].pixels) continue;
        samples[i] = samples[good];
        sources[i] = sources[good];
    }
    return true;
}

static bool report_failures(const FetchBatch *batch, Error *err)
{
    bool ok = true;
    for (int i = 0; i < batch->count; i++)
        if (*batch->fetches[i].fault) ok = fail(err, "%s", batch->fetches[i].fault);
    return ok;
}

// Under `single_use`, failures are told in one go, with the request that holds the last sample.
static bool tally_failures(Store *store, const FetchBatch *batch, bool last, Error *err)
{
    for (int i = 0; i < batch->count; i++)
        if (*batch->fetches[i].fault) tally_add(&store->failures, batch->fetches[i].fault, &store->arena, err);
    if (!last) return !failed(err);
    cache_report_damage(&store->cache, &store->failures, err);
    store->failures = {};
    return !failed(err);
}

bool store_take(Store *store, int *samples, Source *sources, Error *err)
{
    if (store->misused || store->taken == store->requested)
        return fail(err, "images were requested out of turn; this is a bug in darknet, not in your files");
    int64_t number = store->taken++;
    const Request *request = &store->requests[number % STORE_AHEAD];
    for (int i = 0; i < request->count; i++) {
        samples[i] = request->samples[i];
        const CacheEntry *entry = &store->cache.entries[samples[i]];
        sources[i] = source_of(entry, entry->image.pixels);
    }
    if (!store->fetcher) return true;

    if (!fetcher_wait(store->fetcher, number, err)) return false;
    const FetchBatch *batch = fetcher_batch(store->fetcher, number);
    keep_means(store, batch);
    for (int i = 0; i < request->count; i++) {
        if (request->fetches[i] == CACHED) continue;
        const Fetch *fetch = &batch->fetches[request->fetches[i]];
        sources[i] = *fetch->fault ? Source{} : fetch->source;
    }
    if (store->cache.options.substitute) return substitute(store, batch, request->count, samples, sources, err);
    if (!store->cache.options.single_use) return report_failures(batch, err);
    if (store->cache.options.quiet) return true;
    return tally_failures(store, batch, std::count(samples, samples + request->count, store->cache.dataset->count - 1),
                          err);
}

bool store_release(Store *store, Error *err)
{
    if (store->released == store->taken)
        return fail(err, "images were released out of turn; this is a bug in darknet, not in your files");
    int64_t number = store->released++;
    return !store->fetcher || fetcher_release(store->fetcher, number, err);
}

void store_describe(const Store *store, char *text, size_t size)
{
    cache_describe(&store->cache, text, size);
}
