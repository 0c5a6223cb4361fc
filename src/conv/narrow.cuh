// Our own kernels for 3 x 3 convolutions with few channels, where cuDNN takes three to six times as long as moving the
// tensors does. All the weights, or all their gradients, fit on one multiprocessor, so one persistent block on each
// streams 8 x 8 tiles of pixels past them.
#pragma once

#include "gpu/mma.cuh"
#include "plan/convolution.h"

typedef void (*NarrowKernel)(Gpu *gpu, const Convolution &v, const ConvOperands &operands);

// Null for other shapes, and for code without mma.cuh. Most of them need more shared memory than a GeForce has, so ask
// gpu_can_run too.
NarrowKernel narrow_kernel_for(const Hardware &hardware, const Convolution &v);
NarrowKernel narrow_weight_gradient_for(const Convolution &v);

constexpr int TILE = 8, TAPS = 9;

// The 16 rows of a product are two rows of a tile, this far apart.
constexpr int HALF_TILE = TILE / 2;

// Tiles cover the convolution's output, which with a stride is the coarser side.
struct TilePlace {
    int n, top, left;
};

HD int tile_count(const Convolution &v)
{
    return v.n * ((v.out_h + TILE - 1) / TILE) * ((v.out_w + TILE - 1) / TILE);
}

__device__ __forceinline__ TilePlace tile_place(const Convolution &v, unsigned tile)
{
    unsigned across = (v.out_w + TILE - 1) / TILE, down = (v.out_h + TILE - 1) / TILE, row = tile / across;
    return {(int)(row / down), (int)(row % down) * TILE, (int)(tile % across) * TILE};
}

// SIDE x SIDE pixels in shared memory. The 16 spare bytes put the 8 rows of a matrix into different banks.
template <int CHANNELS, int SIDE>
struct SharedTile {
    static constexpr int VECTORS = CHANNELS / LANES, PITCH = 2 * CHANNELS + 16, ROW = SIDE * PITCH, BYTES = SIDE * ROW;
};

// THREADS threads start to copy a tile of an h x w image, with zeros where it reaches outside.
template <int CHANNELS, int SIDE, int THREADS>
__device__ __forceinline__ void tile_fetch(char *shared, const void *images, int h, int w, TilePlace at, int thread)
{
    using Layout = SharedTile<CHANNELS, SIDE>;
    const uint4 *image = (const uint4 *)images + (size_t)at.n * h * w * Layout::VECTORS;
#pragma unroll 2
    for (unsigned i = thread; i < SIDE * SIDE * Layout::VECTORS; i += THREADS) {
        unsigned pixel = i / Layout::VECTORS, vector = i % Layout::VECTORS, y = at.top + pixel / SIDE,
                 x = at.left + pixel % SIDE;
        bool inside = y < (unsigned)h && x < (unsigned)w;
        copy_start(shared + pixel * Layout::PITCH + vector * 16,
                   image + (inside ? (y * w + x) * Layout::VECTORS + vector : 0), inside);
    }
}
