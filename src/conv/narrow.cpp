#include "conv/narrow.h"

#include <algorithm>

template <int N>
static int row_of(const NarrowShape (&table)[N], NarrowShape wanted)
{
    const NarrowShape *found = std::find_if(table, table + N, [&](const NarrowShape &s) {
        return s.in == wanted.in && s.out == wanted.out && s.stride == wanted.stride && s.spread == wanted.spread;
    });
    return found < table + N ? (int)(found - table) : -1;
}

// A second tile lets a warp multiply while it waits, but more warps come first.
static void fit_warps(const Hardware &hardware, NarrowArgs *a)
{
    constexpr int MIN_WARPS = 4, MAX_STAGES = 2;
    const Convolution &v = a->v;
    a->shape = row_of(NARROW_SHAPES, v.pass == CONV_FORWARD ? NarrowShape{v.channels, v.filters, v.stride_x, 1}
                                                            : NarrowShape{v.filters, v.channels, 1, v.stride_x});
    if (a->shape < 0) return;
    NarrowShape s = NARROW_SHAPES[a->shape];
    int tile_bytes = window_bytes(s.in, window_side(s.stride));
    int fitting = (hardware.shared_bytes - narrow_weight_bytes(s)) / tile_bytes;
    if (fitting < MIN_WARPS) return;
    a->warps = min_int(fitting / MIN_WARPS * MIN_WARPS, narrow_max_warps(s));
    a->stages = min_int(fitting / a->warps, MAX_STAGES);
    a->shared_bytes = narrow_weight_bytes(s) + a->warps * a->stages * tile_bytes;
}

// At the end, the teams add up their sums in the same memory.
static void fit_teams(const Hardware &hardware, NarrowArgs *a)
{
    constexpr int MIN_STAGES = 2, MAX_STAGES = 5;
    const Convolution &v = a->v;
    a->shape = row_of(NARROW_GRADIENT_SHAPES, {v.channels, v.filters, v.stride_x, 1});
    if (a->shape < 0) return;
    NarrowShape s = NARROW_GRADIENT_SHAPES[a->shape];
    int stage_bytes = NARROW_GRADIENT_WARPS / team_warps(s) * team_bytes(s);
    a->stages = clamp_int(hardware.shared_bytes / stage_bytes, MIN_STAGES, MAX_STAGES);
    a->shared_bytes = max_int(a->stages * stage_bytes, (int)(conv_weight_count(v) * sizeof(float)));
    a->warps = a->shared_bytes <= hardware.shared_bytes ? NARROW_GRADIENT_WARPS : 0;
}

static NarrowArgs narrow_args(const Hardware &hardware, const Convolution &v, int mini_batches)
{
    NarrowArgs a = {v, -1, 0, 0, 0, max_int(mini_batches, 1), 0};
    (v.pass == CONV_WEIGHT_GRADIENT ? fit_teams : fit_warps)(hardware, &a);
    a.parts = clamp_int((int64_t)v.n / a.mini_batches * narrow_tiles_per_image(v), 1,
                        max_int(hardware.processors / a.mini_batches, 1));
    return a;
}

bool narrow_suits(const Hardware &hardware, const Convolution &v)
{
    return conv_suits_mma(hardware, v) && v.size == 3 && v.border == 1 && narrow_args(hardware, v, 0).warps;
}

Tensor plan_narrow(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches)
{
    static const Kernel KERNELS[] = {{"narrow convolution", nullptr, narrow_gpu, nullptr},
                                     {"narrow data gradient", nullptr, narrow_gpu, nullptr},
                                     {"narrow weight gradient", nullptr, narrow_weight_gradient_gpu, nullptr}};
    NarrowArgs a = narrow_args(plan->hardware, v, mini_batches);
    return conv_own_step(plan, conv_step(plan, &KERNELS[v.pass], &a, sizeof a, v, t), t, mini_batches, a.parts);
}
