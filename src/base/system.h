// What the machine offers this process.
#pragma once

#include <errno.h>

#include "base/error.h"

inline ErrorKind errno_kind(int code)
{
    return code == ENOENT ? ERROR_NOT_FOUND : code == ENOMEM ? ERROR_MEMORY : ERROR_IO;
}

// A monotonic clock.
double seconds_now();

// The next two read /proc and /sys below `root`.

// Host memory that can still be taken without swapping, within the limits of the cgroup and of `ulimit -v`.
size_t host_memory_available(const char *root = "");

// The cgroup's CPU quota in cores, rounded up; 0 without one.
int cgroup_core_quota(const char *root = "");
