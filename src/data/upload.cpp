#include "data/upload.h"

#include <string.h>

#include <algorithm>

// A copy of this size runs at nearly the bus's full rate, and pinning it takes 0.3 ms.
constexpr size_t PIECE_BYTES = MIB;

size_t uploader_host_bytes(const Device *device, int workers)
{
    return device->hardware.backend == BACKEND_GPU ? workers * PIECE_BYTES : 0;
}

bool uploader_open(Uploader *u, Device *device, int workers, Arena *arena, Error *err)
{
    *u = {device, 0, nullptr, nullptr};
    size_t bytes = uploader_host_bytes(device, workers);
    if (bytes == 0) return true;
    u->emptied = ARENA_NEW(arena, Fence, workers, err);
    if (!u->emptied) return false;
    for (; u->workers < workers; u->workers++)
        if (!device->fence_open(device, &u->emptied[u->workers], err)) return false;
    u->staging = (uint8_t *)device->allocate(device, MEMORY_STAGING, bytes, "sending images to the GPU", err);
    return u->staging;
}

void uploader_close(Uploader *u)
{
    if (u->staging) {
        Error ignored = {};
        u->device->synchronize(u->device, QUEUE_TRANSFER, &ignored);
        u->device->release(u->device, MEMORY_STAGING, u->staging);
    }
    for (int i = 0; i < u->workers; i++) u->device->fence_close(u->device, &u->emptied[i]);
    *u = {};
}

bool upload(const Uploader *u, int worker, uint8_t *to, const uint8_t *from, size_t bytes, Error *err)
{
    Device *device = u->device;
    if (!u->staging) return device->copy(device, QUEUE_TRANSFER, to, from, bytes, err);
    uint8_t *piece = u->staging + worker * PIECE_BYTES;
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        size_t size = std::min(bytes - done, PIECE_BYTES);
        if (!device->fence_wait(device, u->emptied[worker], err)) return false;
        memcpy(piece, from + done, size);
        if (!device->copy(device, QUEUE_TRANSFER, to + done, piece, size, err) ||
            !device->fence_set(device, u->emptied[worker], QUEUE_TRANSFER, err))
            return false;
    }
    return true;
}
