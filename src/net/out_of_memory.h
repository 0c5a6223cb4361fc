// What to say when not even one image fits into a device's memory.
#pragma once

#include "net/executor.h"

struct OutOfMemory {
    int w, h;       // of the image; larger than the cfg's with `random`
    size_t needed;  // 0 stands for a tensor beyond all limits
    size_t budget;
};

// The largest `width` and `height`, in multiples of 32 and in about the cfg's proportions, for which `fits(w, h)`
// holds; zeros if there are none.
template <typename Fits>
Shape fitting_size(const Settings *settings, Fits fits)
{
    constexpr int STEP = 32;
    int longer = max_int(settings->width, settings->height);
    Shape best = {};
    for (int low = 1, high = (longer - 1) / STEP; low <= high;) {
        int steps = (low + high) / 2;
        auto side = [&](int old) { return STEP * max_int((int)((int64_t)steps * old / longer), 1); };
        Shape size = {side(settings->height), side(settings->width), 0};
        if (fits(size.w, size.h))
            best = size, low = steps + 1;
        else
            high = steps - 1;
    }
    return best;
}

bool fail_out_of_memory(const Network *net, const Device *device, OutOfMemory shortage, Shape fitting, Error *err);
