#include "base/system.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"

// The names of one version of the memory controller.
struct MemoryFiles {
    const char *controller, *limit, *usage, *active_cache, *inactive_cache;
};

static const MemoryFiles MEMORY_FILES[] = {
    {"", "memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file", "total_inactive_file"},
};

double seconds_now()
{
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

// Calls `visit` with each line of a file that the kernel may or may not offer.
template <typename Visit>
static void for_each_line(const char *folder, const char *name, Visit visit)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    Error ignored = {};
    text_for_each_line(path, &ignored, [&](char *line, int) { return visit(line), true; });
}

// The number in `column` of the line that starts with the field `key` (null: any line); -1 for none, or for "max".
static int64_t read_number(const char *folder, const char *name, const char *key = nullptr, int column = 0)
{
    int64_t number = -1;
    for_each_line(folder, name, [&](char *line) {
        char *field = text_field(&line);
        if (key && strcmp(field, key) != 0) return;
        for (int i = 0; i < column; i++) field = text_field(&line);
        if (field) text_int64(field, &number);
    });
    return number;
}

static bool lists_controller(char *list, const char *controller)
{
    while (const char *name = strsep(&list, ","))
        if (strcmp(name, controller) == 0) return true;
    return false;
}

// Calls `visit` with the folder of our cgroup and of each ancestor, since all their limits apply. In a container only
// the topmost may exist. The controller "" stands for version 2.
template <typename Visit>
static void for_each_cgroup(const char *root, const char *controller, Visit visit)
{
    for_each_line(root, "proc/self/cgroup", [&](char *line) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line || !lists_controller(controllers, controller)) return;
        if (strcmp(line, "/") == 0) *line = 0;
        for (;;) {
            char folder[PATH_MAX];
            snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%s", root, controller, line);
            visit(folder);
            char *slash = strrchr(line, '/');
            if (!slash) return;
            *slash = 0;
        }
    });
}

// The kernel gives up cached file pages before it enforces the limit, so they count as free.
static int64_t cgroup_memory_available(const char *folder, const MemoryFiles *files)
{
    int64_t limit = read_number(folder, files->limit);
    if (limit < 0) return INT64_MAX;
    int64_t used = read_number(folder, files->usage);
    for (const char *cache : {files->active_cache, files->inactive_cache})
        used -= std::max<int64_t>(read_number(folder, "memory.stat", cache, 1), 0);
    return limit - std::max<int64_t>(used, 0);
}

static int64_t address_space_available(const char *root)
{
    rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur > INT64_MAX) return INT64_MAX;
    return (int64_t)limit.rlim_cur - 1024 * std::max<int64_t>(read_number(root, "proc/self/status", "VmSize:", 1), 0);
}

size_t host_memory_available(const char *root)
{
    int64_t kib = read_number(root, "proc/meminfo", "MemAvailable:", 1);
    int64_t available = kib >= 0 ? 1024 * kib : sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    for (const MemoryFiles &files : MEMORY_FILES)
        for_each_cgroup(root, files.controller, [&](const char *folder) {
            available = std::min(available, cgroup_memory_available(folder, &files));
        });
    return (size_t)std::max<int64_t>(std::min(available, address_space_available(root)), 0);
}

int cgroup_core_quota(const char *root)
{
    int64_t cores = INT_MAX;
    auto limit = [&](int64_t quota, int64_t period) {
        if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
    };
    for_each_cgroup(root, "", [&](const char *folder) {
        limit(read_number(folder, "cpu.max"), read_number(folder, "cpu.max", nullptr, 1));
    });
    for_each_cgroup(root, "cpu", [&](const char *folder) {
        limit(read_number(folder, "cpu.cfs_quota_us"), read_number(folder, "cpu.cfs_period_us"));
    });
    return cores == INT_MAX ? 0 : (int)cores;
}
