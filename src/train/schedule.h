// What changes from one iteration to the next: the learning rate and, with `random`, the network's size.
#pragma once

#include "net/settings.h"

struct Size {
    int w, h;
};

inline bool same_size(Size a, Size b)
{
    return a.w == b.w && a.h == b.h;
}

// Iterations count from 1.
float schedule_learning_rate(const Schedule *schedule, uint64_t seed, int iteration);
Size schedule_size(const Settings *settings, uint64_t seed, int iteration);
Size schedule_largest_size(const Settings *settings);

// Records that a size of `random` does not suit the network, and returns false.
bool schedule_fail_size(const Settings *settings, const char *cfg, Size size, Error *err);

// The sizes of all iterations from `first` on, without repeats, the largest first. Returns their number.
int schedule_sizes(const Settings *settings, uint64_t seed, int first, Arena *arena, Size **sizes, Error *err);
