// Our own kernels for 3 x 3 convolutions with few channels, where cuDNN takes three to ten times as long as moving the
// tensors does. All the weights, or all their gradients, fit on one multiprocessor, so one persistent block on each
// streams 8 x 8 tiles of pixels past them.
#pragma once

#include "conv/conv_step.h"

constexpr int TILE = 8, TAPS = 9;

// Tiles cover the convolution's output, which with a stride is the coarser side.
HD int narrow_tiles_per_image(const Convolution &v)
{
    return ((v.out_h + TILE - 1) / TILE) * ((v.out_w + TILE - 1) / TILE);
}

// Of the pixels that a tile reads.
constexpr int window_side(int stride)
{
    return (TILE - 1) * stride + 3;
}

constexpr int window_bytes(int channels, int side)
{
    return side * side * 2 * channels;
}

// Products are 16 channels deep and wide. Half as many cost the same.
constexpr int product_channels(int channels)
{
    return channels < 16 ? 16 : channels;
}

// The forward pass and the data gradient are one kernel, from `in` channels to `out`, with the weights transposed and
// turned for the gradient. For that, a stride of the convolution is a `spread`.
struct NarrowShape {
    int in, out, stride, spread;
};

// With 64 channels in the result, cuDNN is faster.
constexpr NarrowShape NARROW_SHAPES[] = {{8, 16, 1, 1},  {16, 8, 1, 1},  {16, 16, 1, 1}, {16, 32, 1, 1},
                                         {32, 16, 1, 1}, {32, 32, 1, 1}, {64, 32, 1, 1}, {16, 32, 2, 1},
                                         {32, 16, 1, 2}, {64, 32, 1, 2}};

constexpr int narrow_max_warps(NarrowShape s)
{
    return s.out > 16 ? 12 : 16;
}

constexpr int narrow_weight_bytes(NarrowShape s)
{
    return 2 * TAPS * product_channels(s.in) * product_channels(s.out);
}

// For the weight gradient, `in` and `out` are the convolution's.
constexpr NarrowShape NARROW_GRADIENT_SHAPES[] = {{8, 16, 1, 1},  {16, 8, 1, 1},  {16, 16, 1, 1}, {16, 32, 1, 1},
                                                  {32, 16, 1, 1}, {32, 32, 1, 1}, {32, 64, 1, 1}, {64, 32, 1, 1},
                                                  {16, 32, 2, 1}, {32, 64, 2, 1}};

// A warp keeps the sums of up to 32 filters, 32 channels and one column of the kernel. A team of warps covers all the
// weights and shares a tile.
constexpr int NARROW_GRADIENT_WARPS = 12;

constexpr int team_warps(NarrowShape s)
{
    return 3 * ((s.in + 31) / 32) * ((s.out + 31) / 32);
}

constexpr int team_bytes(NarrowShape s)
{
    return window_bytes(s.in, window_side(s.stride)) + window_bytes(s.out, TILE);
}

struct NarrowArgs {
    Convolution v;
    int shape;   // a row of one of those tables
    int warps;   // of a block; 0 if the layer does not fit
    int stages;  // tiles that a warp or a team has in shared memory
    int shared_bytes;
    int mini_batches, parts;  // the grid is (1, parts, mini_batches)
};

bool narrow_suits(const Hardware &hardware, const Convolution &v);

// As plan_convolution.
Tensor plan_narrow(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches);

void narrow_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void narrow_weight_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
