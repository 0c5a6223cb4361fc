// The background threads of a store, which bring to the device the images that are not cached there.
//
// They take image after image from the oldest batch that has any left, without meeting between batches, so all cores
// stay busy however small the batches are.
#pragma once

#include "data/cache.h"

struct Fetch {
    int sample;
    bool retry;        // if its file fails
    bool lacks_mean;   // the threads are to fill it in
    Source source;     // where it lands
    char fault[1024];  // empty unless the file failed
};

// The images of one request, and the transfer buffer that they share. From fetcher_start until fetcher_wait it
// belongs to the threads.
struct FetchBatch {
    Fetch *fetches;
    int count;
    uint8_t *buffer;  // of Cache::request_bytes
};

struct Fetcher;

Fetcher *fetcher_open(const Cache *cache, Error *err);
void fetcher_close(Fetcher *fetcher);

// Each batch, numbered from 0 without gaps, goes through these calls in turn. It takes the place of the one STORE_AHEAD
// before it, which must have been released.
FetchBatch *fetcher_batch(Fetcher *fetcher, int64_t number);
void fetcher_start(Fetcher *fetcher, int64_t number);
bool fetcher_wait(Fetcher *fetcher, int64_t number, Error *err);     // and makes QUEUE_COMPUTE wait for the pixels
bool fetcher_release(Fetcher *fetcher, int64_t number, Error *err);  // what reads them has been queued
