#include "train/profile.h"

#include <stdio.h>
#include <string.h>

#include <algorithm>

// The floor is the time at an H100's measured ceilings, as in scripts/torch_yardstick.py, so that the two compare.
constexpr double PEAK_FLOPS = 790e12, PEAK_BYTES = 3.0e12;
constexpr int ROUNDS = 5;

struct Cost {
    const char *name;
    double seconds, floor;
};

static void cost_add(Cost *costs, int *count, const char *name, const Step *step, float seconds)
{
    Cost *cost = std::find_if(costs, costs + *count, [&](const Cost &c) { return strcmp(c.name, name) == 0; });
    if (cost == costs + *count) costs[(*count)++] = {name, 0, 0};
    cost->seconds += seconds;
    cost->floor += std::max(step->flops / PEAK_FLOPS, (double)step_bytes(step) / PEAK_BYTES);
}

static Cost cost_total(const Cost *costs, int count)
{
    Cost total = {"total", 0, 0};
    for (int i = 0; i < count; i++)
        total = {total.name, total.seconds + costs[i].seconds, total.floor + costs[i].floor};
    return total;
}

static void print_layer(const Network *net, const Plan *plan, const float *seconds, int layer, Cost *costs)
{
    int count = 0;
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].layer == layer)
            cost_add(costs, &count, plan->steps[i].kernel->name, &plan->steps[i], seconds[i]);
    if (count == 0) return;
    const Layer *l = &net->layers[layer];
    Cost total = cost_total(costs, count);
    char steps[1024] = "";
    for (int i = 0; i < count; i++)
        snprintf(steps + strlen(steps), sizeof steps - strlen(steps), "%s%s %.3f", i ? ", " : "", costs[i].name,
                 costs[i].seconds * 1e3);
    log_result("%5d %-14s %4d x %4d x %4d %9.3f %9.3f  %s%s%s", l->number, l->kind->section, l->out.w, l->out.h,
               l->out.c, total.seconds * 1e3, total.floor * 1e3, l->in_block ? l->name : "", l->in_block ? ": " : "",
               steps);
}

static void print_kernels(const Plan *plan, const float *seconds, Cost *costs)
{
    int count = 0;
    for (int i = 0; i < plan->step_count; i++)
        cost_add(costs, &count, plan->steps[i].kernel->name, &plan->steps[i], seconds[i]);
    std::sort(costs, costs + count, [](const Cost &a, const Cost &b) { return a.seconds > b.seconds; });
    costs[count] = cost_total(costs, count);
    log_result("\n%-39s %9s %9s", "kernel", "ms", "floor");
    for (int i = 0; i <= count; i++)
        log_result("%-39s %9.3f %9.3f", costs[i].name, costs[i].seconds * 1e3, costs[i].floor * 1e3);
}

bool profile_print(const Network *net, Device *device, const Plan *plan, Error *err)
{
    Arena arena = {};
    float *best = ARENA_NEW(&arena, float, plan->step_count, err),
          *seconds = ARENA_NEW(&arena, float, plan->step_count, err);
    Cost *costs = ARENA_NEW(&arena, Cost, plan->step_count + 1, err);
    for (int round = 0; round < ROUNDS && !failed(err) && device->time(device, plan, seconds, err); round++)
        for (int i = 0; i < plan->step_count; i++) best[i] = round ? min_float(best[i], seconds[i]) : seconds[i];
    if (!failed(err)) {
        log_result("%5s %-14s %18s %9s %9s  %s", "layer", "kind", "output", "ms", "floor", "steps, each timed alone");
        for (int layer = 0; layer < net->layer_count; layer++) print_layer(net, plan, best, layer, costs);
        print_kernels(plan, best, costs);
    }
    arena_free(&arena);
    return !failed(err);
}
