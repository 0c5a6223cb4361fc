// The forward pass and the data gradient of narrow convolutions (narrow.cuh). They are one kernel: from IN channels to
// OUT, with the weights transposed and turned for the gradient. A warp works alone on its tile, and each row of pixels
// that it loads serves all three rows of the kernel. It reads and writes each tensor once.
#include "conv/narrow.cuh"

// SPREAD is 2 for the data gradient of a stride of 2: a tile then gives 16 x 16 pixels, in four phases that each take
// the taps of one parity.
template <int IN, int OUT, int SPREAD>
struct Narrow {
    using Tile = SharedTile<IN, TILE + 2>;
    static constexpr int STEPS = IN / 16;  // of the inner dimension, per tap

    // Of 8 channels each, ordered so that a lane ends up with 2 * PRODUCTS neighbouring channels.
    static constexpr int PRODUCTS = OUT / 8;

    static constexpr int WEIGHT_BYTES = 2 * TAPS * IN * OUT, MAX_SHARED_BYTES = 227 << 10;
    static constexpr int FITTING_WARPS = (MAX_SHARED_BYTES - WEIGHT_BYTES) / Tile::BYTES / 4 * 4;
    static constexpr int WARPS = FITTING_WARPS < 16 ? FITTING_WARPS : 16;
};

// Lays the weights out as the lanes will read them: [tap][step][pair of products][lane], 16 bytes each.
template <int IN, int OUT, int SPREAD>
static __device__ __forceinline__ void arrange_weights(uint32_t *shared, const uint16_t *weights, bool gradient)
{
    using N = Narrow<IN, OUT, SPREAD>;
#pragma unroll 6
    for (unsigned i = threadIdx.x; i < N::WEIGHT_BYTES / 4; i += N::WARPS * WARP) {
        unsigned g = i / 16 % 8, t = i / 4 % 4, rest = i / (4 * WARP),
                 product = rest % (N::PRODUCTS / 2) * 2 + i / 2 % 2;
        rest /= N::PRODUCTS / 2;
        unsigned in = rest % N::STEPS * 16 + i % 2 * 8 + 2 * t, tap = rest / N::STEPS;
        unsigned out = g / 2 * 2 * N::PRODUCTS + 2 * product + g % 2;
        const uint16_t *first =
            weights + (gradient ? (in * TAPS + TAPS - 1 - tap) * OUT + out : (out * TAPS + tap) * IN + in);
        shared[i] = first[0] | (uint32_t)first[gradient ? TAPS * OUT : 1] << 16;
    }
}

// Where in the tile, whose first pixel lies before its output's, a tap reads; -1 if not in this phase.
template <int SPREAD>
static __device__ __forceinline__ constexpr int tap_offset(int phase, int k)
{
    return SPREAD == 1 ? k : (phase + k) % 2 ? (phase + k + 1) / 2 : -1;
}

template <typename T, int IN, int OUT, int SPREAD, int PRODUCTS>
static __device__ __forceinline__ void multiply_tile(float (&sums)[HALF_TILE][PRODUCTS][4], const char *own_row,
                                                     const uint4 *own_weights, int phase)
{
    using N = Narrow<IN, OUT, SPREAD>;
    UNROLL for (int kx = 0; kx < 3; kx++) UNROLL for (int step = 0; step < N::STEPS; step++)
    {
        int column = tap_offset<SPREAD>(phase % SPREAD, kx);
        if (column < 0) continue;
        uint4 rows[HALF_TILE + 2];
        UNROLL for (int row = SPREAD - 1; row < HALF_TILE + (SPREAD == 1 ? 2 : 1 + phase / SPREAD); row++) rows[row] =
            load_matrices<false>(own_row + row * N::Tile::ROW + column * N::Tile::PITCH + step * 32);
        UNROLL for (int ky = 0; ky < 3; ky++) UNROLL for (int pair = 0; pair < PRODUCTS / 2; pair++)
        {
            int down = tap_offset<SPREAD>(phase / SPREAD, ky);
            if (down < 0) continue;
            uint4 b = own_weights[(((ky * 3 + kx) * N::STEPS + step) * (PRODUCTS / 2) + pair) * WARP];
            UNROLL for (int row = 0; row < HALF_TILE; row++)
            {
                mma<T>(sums[row][2 * pair], rows[row + down], {b.x, b.y});
                mma<T>(sums[row][2 * pair + 1], rows[row + down], {b.z, b.w});
            }
        }
    }
}

template <typename T, int PRODUCTS>
static __device__ __forceinline__ void store_pixel(T *to, const float (&sums)[PRODUCTS][4], int lower)
{
    uint32_t p[4];
    UNROLL for (int j = 0; j < PRODUCTS; j++) p[j] = pair_pack(sums[j][2 * lower], sums[j][2 * lower + 1], T());
    if (PRODUCTS == 4)
        *(uint4 *)to = make_uint4(p[0], p[1], p[2], p[3]);
    else
        *(uint2 *)to = make_uint2(p[0], p[1]);
}

template <typename T, int IN, int OUT, int SPREAD>
static __global__ void __launch_bounds__((Narrow<IN, OUT, SPREAD>::WARPS * WARP), 1)
    narrow_kernel(BY_REFERENCE Convolution v, const T *from, const uint16_t *weights, T *to)
{
    using N = Narrow<IN, OUT, SPREAD>;
    extern __shared__ uint4 shared[];
    int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, tiles = tile_count(v), stride = gridDim.x * N::WARPS;
    char *tile = (char *)shared + N::WEIGHT_BYTES + warp * N::Tile::BYTES;
    const char *own_row = tile + lane / 8 % 2 * HALF_TILE * N::Tile::ROW + lane % 8 * N::Tile::PITCH + lane / 16 * 16;
    auto fetch = [&](int number) {
        TilePlace at = tile_place(v, number);
        if (number < tiles)
            tile_fetch<IN, TILE + 2, WARP>(tile, from, v.out_h, v.out_w, {at.n, at.top - 1, at.left - 1}, lane);
        copy_commit();
    };

    int number = warp * gridDim.x + blockIdx.x;
    fetch(number);
    arrange_weights<IN, OUT, SPREAD>((uint32_t *)shared, weights, v.pass != CONV_FORWARD);
    __syncthreads();
    for (; number < tiles; number += stride) {
        TilePlace at = tile_place(v, number);
        copy_wait<0>();
        __syncwarp();
        UNROLL for (int phase = 0; phase < SPREAD * SPREAD; phase++)
        {
            float sums[HALF_TILE][N::PRODUCTS][4] = {};
            multiply_tile<T, IN, OUT, SPREAD>(sums, own_row, shared + lane, phase);
            if (phase == SPREAD * SPREAD - 1) {
                __syncwarp();
                fetch(number + stride);
            }
            int top = at.top * SPREAD + phase / SPREAD, x = (at.left + lane / 4) * SPREAD + phase % SPREAD;
            T *pixel = to + (((size_t)at.n * v.in_h + top) * v.in_w + x) * OUT + lane % 4 * 2 * N::PRODUCTS;
            UNROLL for (int row = 0; row < TILE; row++) if (top + row * SPREAD < v.in_h && x < v.in_w)
                store_pixel(pixel + row * SPREAD * v.in_w * OUT, sums[row % HALF_TILE], row / HALF_TILE);
        }
    }
}

template <typename T, int IN, int OUT, int SPREAD>
static void narrow_launch(Gpu *gpu, const Convolution &v, const ConvOperands &o)
{
    using N = Narrow<IN, OUT, SPREAD>;
    bool forward = v.pass == CONV_FORWARD;
    BlockShape block = {N::WARPS * WARP, N::WEIGHT_BYTES + N::WARPS * N::Tile::BYTES, false};
    LAUNCH(gpu, narrow_kernel<T, IN, OUT, SPREAD>, min_int(gpu->device.hardware.processors, tile_count(v)), block, v,
           (const T *)(forward ? o.x : o.y), (const uint16_t *)o.w, (T *)(forward ? o.y : o.x));
}

// With 64 channels in the result, cuDNN is faster.
template <typename T>
static NarrowKernel choose(const Convolution &v)
{
    bool forward = v.pass == CONV_FORWARD;
    int in = forward ? v.channels : v.filters, out = forward ? v.filters : v.channels;
    if (v.stride_x == 2) return !forward && in == 64 && out == 32 ? narrow_launch<T, 64, 32, 2> : nullptr;
    if (in == 16 && out == 32) return narrow_launch<T, 16, 32, 1>;
    if (in == 32 && out == 16) return narrow_launch<T, 32, 16, 1>;
    if (in == 32 && out == 32) return narrow_launch<T, 32, 32, 1>;
    return in == 64 && out == 32 ? narrow_launch<T, 64, 32, 1> : nullptr;
}

NarrowKernel narrow_kernel_for(const Hardware &hardware, const Convolution &v)
{
    if (hardware.capability < 80 || v.type == TYPE_F32 || v.groups != 1 || v.size != 3 || v.border != 1 ||
        v.dilation != 1 || v.stride_x != v.stride_y || v.stride_x > 2)
        return nullptr;
    if (v.pass == CONV_WEIGHT_GRADIENT) return narrow_weight_gradient_for(v);
    return v.type == TYPE_F16 ? choose<__half>(v) : choose<__nv_bfloat16>(v);
}
