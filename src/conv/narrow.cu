// The forward pass and the data gradient of narrow convolutions (narrow.h). A warp works alone on its tile, and each
// row of pixels that it loads serves all three rows of the kernel. It reads and writes each tensor once.
//
// With a spread of 2, a tile gives 16 x 16 pixels, in four phases that each take the taps of one parity.
#include "conv/narrow.cuh"
#include "conv/partial_sums.cuh"

template <int ROW>
struct Narrow {
    static constexpr int IN = NARROW_SHAPES[ROW].in, OUT = NARROW_SHAPES[ROW].out;
    static constexpr int STRIDE = NARROW_SHAPES[ROW].stride, SPREAD = NARROW_SHAPES[ROW].spread;
    using Input = SharedWindow<IN, window_side(STRIDE), STRIDE>;
    static constexpr int STEPS = product_channels(IN) / 16;  // of the inner dimension, per tap

    // Of 8 channels each, ordered so that a lane ends up with 2 * PRODUCTS neighbouring channels.
    static constexpr int PRODUCTS = product_channels(OUT) / 8;

    static constexpr int WEIGHT_BYTES = narrow_weight_bytes(NARROW_SHAPES[ROW]);
    static constexpr int MAX_THREADS = narrow_max_warps(NARROW_SHAPES[ROW]) * WARP;

    using Sums = float[HALF_TILE][PRODUCTS][4];
};

// The weights lie as the lanes will read them: [tap][step][pair of products][lane], 16 bytes each.
template <typename N>
static __device__ __forceinline__ unsigned weight_place(unsigned tap, unsigned in, unsigned out)
{
    unsigned product = out / 2 % N::PRODUCTS, g = out / (2 * N::PRODUCTS) * 2 + out % 2;
    unsigned lanes = (tap * N::STEPS + in / 16) * (N::PRODUCTS / 2) + product / 2;
    return (lanes * WARP + 4 * g + in % 8 / 2) * LANES + product % 2 * 4 + in / 8 % 2 * 2 + in % 2;
}

// In memory they are [out][tap][in], or for the gradient [in][tap][out]. Channels that are not there get zeros.
template <typename N, bool GRADIENT>
static __device__ __forceinline__ void arrange_weights(uint16_t *shared, const uint16_t *weights)
{
    constexpr int ROWS = GRADIENT ? N::IN : N::OUT, LENGTH = GRADIENT ? N::OUT : N::IN;
    constexpr int VECTORS = product_channels(LENGTH) / LANES;
#pragma unroll 3
    for (unsigned i = threadIdx.x; i < N::WEIGHT_BYTES / 16; i += blockDim.x) {
        unsigned first = i % VECTORS * LANES, tap = i / VECTORS % TAPS, row = i / VECTORS / TAPS;
        Packed<uint16_t> w = row < ROWS && first < LENGTH ? packed_read(weights + (row * TAPS + tap) * LENGTH + first)
                                                          : Packed<uint16_t>{};
        FOR_PAIRS(j)
        {
            if (GRADIENT) {
                shared[weight_place<N>(TAPS - 1 - tap, row, first + 2 * j)] = (uint16_t)w.pairs[j];
                shared[weight_place<N>(TAPS - 1 - tap, row, first + 2 * j + 1)] = (uint16_t)(w.pairs[j] >> 16);
            } else {
                *(uint32_t *)&shared[weight_place<N>(tap, first + 2 * j, row)] = w.pairs[j];
            }
        }
    }
}

// Where in the window, whose first pixel lies before its output's, a tap reads; -1 if not in this phase.
template <int SPREAD>
static __device__ __forceinline__ constexpr int tap_offset(int phase, int k)
{
    return SPREAD == 1 ? k : (phase + k) % 2 ? (phase + k + 1) / 2 : -1;
}

// The row of the tile that takes this row of the window through row ky of the kernel, or -1.
template <typename N>
static __device__ __forceinline__ constexpr int reader_of(int window_row, int phase, int ky)
{
    int down = tap_offset<N::SPREAD>(phase / N::SPREAD, ky), reach = window_row - down;
    return down >= 0 && reach >= 0 && reach % N::STRIDE == 0 && reach / N::STRIDE < HALF_TILE ? reach / N::STRIDE : -1;
}

// One column of the kernel and 16 channels.
template <typename T, typename N>
static __device__ __forceinline__ void multiply_column(typename N::Sums &sums, const char *pixels, const uint4 *weights,
                                                       int phase)
{
    constexpr int PAIRS = N::PRODUCTS / 2;
    uint4 b[3][PAIRS];
    UNROLL for (int ky = 0; ky < 3; ky++) UNROLL for (int pair = 0; pair < PAIRS; pair++) b[ky][pair] =
        weights[(ky * 3 * N::STEPS * PAIRS + pair) * WARP];
    UNROLL for (int from = 0; from < (HALF_TILE - 1) * N::STRIDE + 3; from++)
    {
        const int rows[] = {reader_of<N>(from, phase, 0), reader_of<N>(from, phase, 1), reader_of<N>(from, phase, 2)};
        if (rows[0] < 0 && rows[1] < 0 && rows[2] < 0) continue;
        uint4 a = load_matrices<false>(pixels + from * N::Input::ROW);
        UNROLL for (int ky = 0; ky < 3; ky++) UNROLL for (int pair = 0; pair < PAIRS; pair++)
        {
            if (rows[ky] < 0) continue;
            mma<T>(sums[rows[ky]][2 * pair], a, {b[ky][pair].x, b[ky][pair].y});
            mma<T>(sums[rows[ky]][2 * pair + 1], a, {b[ky][pair].z, b[ky][pair].w});
        }
    }
}

template <typename T, typename N>
static __device__ __forceinline__ void multiply_tile(typename N::Sums &sums, const char *window, const uint4 *weights,
                                                     int phase)
{
    unsigned lane = threadIdx.x % WARP;
    window += lane / 8 % 2 * HALF_TILE * N::STRIDE * N::Input::ROW;
    UNROLL for (int kx = 0; kx < 3; kx++) UNROLL for (int step = 0; step < N::STEPS; step++)
    {
        int column = tap_offset<N::SPREAD>(phase % N::SPREAD, kx);
        if (column < 0) continue;
        multiply_column<T, N>(sums, window + N::Input::offset(lane % 8 * N::STRIDE + column, 2 * step + lane / 16),
                              weights + (kx * N::STEPS + step) * (N::PRODUCTS / 2) * WARP + lane, phase);
    }
}

template <typename T, typename N>
static __device__ __forceinline__ void store_tile(const Tensor &to, const typename N::Sums &sums, TilePlace at,
                                                  int phase, Moments<2 * N::PRODUCTS> *moments, bool measures)
{
    int top = at.top * N::SPREAD + phase / N::SPREAD, c = threadIdx.x % 4 * 2 * N::PRODUCTS;
    int x = (at.left + threadIdx.x % WARP / 4) * N::SPREAD + phase % N::SPREAD;
    if (x >= to.w || c >= N::OUT) return;
    unsigned place = ((at.n * to.h + top) * to.w + x) * N::OUT + c;
    UNROLL for (int row = 0; row < TILE; row++)
    {
        if (top + row * N::SPREAD >= to.h) break;
        uint32_t p[4];
        UNROLL for (int j = 0; j < N::PRODUCTS; j++)
        {
            const float *pair = sums[row % HALF_TILE][j] + row / HALF_TILE * 2;
            p[j] = pair_pack(pair[0], pair[1], T());
        }
        T *pixel = (T *)to.data + (place + row * N::SPREAD * to.w * N::OUT);
        if (N::PRODUCTS == 4)
            *(uint4 *)pixel = make_uint4(p[0], p[1], p[2], p[3]);
        else
            *(uint2 *)pixel = make_uint2(p[0], p[1]);
        if (!measures) continue;
        UNROLL for (int j = 0; j < N::PRODUCTS; j++)
        {
            float2 stored = pair_unpack(p[j], T());
            moments_add(moments, 2 * j, stored.x);
            moments_add(moments, 2 * j + 1, stored.y);
        }
    }
}

template <typename T, int ROW>
static __global__ void __launch_bounds__(Narrow<ROW>::MAX_THREADS, 1)
    narrow_kernel(BY_REFERENCE NarrowArgs a, BY_REFERENCE Tensor from, const uint16_t *weights, BY_REFERENCE Tensor to,
                  BY_REFERENCE Tensor partials)
{
    using N = Narrow<ROW>;
    extern __shared__ __align__(128) uint4 shared[];
    int warp = threadIdx.x / WARP, images = a.v.n / a.mini_batches, end = (blockIdx.z + 1) * images;
    char *windows = (char *)shared + N::WEIGHT_BYTES + warp * a.stages * N::Input::BYTES;
    TilePlace at = tile_place(a.v, blockIdx.z * images * narrow_tiles_per_image(a.v) + warp * gridDim.y + blockIdx.y);
    TilePlace ahead = at, step = tile_place(a.v, gridDim.y * a.warps);
    auto fetch = [&](int stage) {
        if (ahead.n < end)
            window_fetch<typename N::Input, 1>(windows + stage * N::Input::BYTES, from.data, from.h, from.w,
                                               {ahead.n, ahead.top * N::STRIDE - 1, ahead.left * N::STRIDE - 1}, 0);
        copy_commit();
        ahead = tile_after(a.v, ahead, step);
    };

    if (N::SPREAD == 1 && a.v.pass == CONV_FORWARD)
        arrange_weights<N, false>((uint16_t *)shared, weights);
    else
        arrange_weights<N, true>((uint16_t *)shared, weights);
    await_previous_kernel();
#pragma unroll 1
    for (int stage = 0; stage < a.stages; stage++) fetch(stage);
    __syncthreads();
    Moments<2 *N::PRODUCTS> moments = {};
    bool measures = N::SPREAD == 1 && partials.data;
    for (int stage = 0; at.n < end; at = tile_after(a.v, at, step), stage = stage + 1 < a.stages ? stage + 1 : 0) {
        copy_wait(a.stages - 1);
        __syncwarp();
        UNROLL for (int phase = 0; phase < N::SPREAD * N::SPREAD; phase++)
        {
            typename N::Sums sums = {};
            multiply_tile<T, N>(sums, windows + stage * N::Input::BYTES, shared, phase);
            if (phase == N::SPREAD * N::SPREAD - 1) {
                __syncwarp();
                fetch(stage);
            }
            store_tile<T, N>(to, sums, at, phase, &moments, measures);
        }
    }
    if (!measures) return;
    __syncthreads();
    moments_store(partials, {(float *)shared, a.warps * WARP / 4, 8 * N::PRODUCTS, 0}, moments, threadIdx.x / 4,
                  threadIdx.x % 4 * 2 * N::PRODUCTS);
}

void narrow_gpu(const Step *step, Gpu *gpu)
{
    const NarrowArgs &a = *(const NarrowArgs *)step->args;
    const Operands &o = step->operands;
    bool forward = a.v.pass == CONV_FORWARD;
    with_constant_row<COUNT_OF(NARROW_SHAPES)>(a.shape, [&](auto row) {
#define NARROW(T) narrow_kernel<T, decltype(row)::value>
        LAUNCH(gpu, FOR_HALF_TYPE(a.v.type, NARROW), dim3(1, a.parts, a.mini_batches),
               BlockShape{a.warps * WARP, a.shared_bytes, true}, a, o.in[!forward],
               (const uint16_t *)o.in[forward].data, o.out[0], o.out[1]);
    });
}
