// The weight gradient of narrow convolutions (narrow.cuh). The inner dimension of the products is the pixels. A warp
// keeps the sums of 32 filters, all channels and one column of the kernel in its registers; a team of warps
// covers all the weights and shares a tile, and the block's teams take a tile each per stage of a pipeline. It reads
// each tensor once, and leaves a share of the gradient per block.
#include "conv/narrow.cuh"

constexpr int THREADS = 12 * WARP, STAGES = 3;

template <int CHANNELS, int FILTERS, int STRIDE>
struct Teams {
    static constexpr int SIDE = (TILE - 1) * STRIDE + 3;
    using X = SharedTile<CHANNELS, SIDE>;
    using Y = SharedTile<FILTERS, TILE>;
    static constexpr int VECTORS = CHANNELS / LANES;
    static constexpr int TEAM_THREADS = 3 * (FILTERS / 32) * WARP, COUNT = THREADS / TEAM_THREADS;
    static constexpr int WEIGHTS = FILTERS * TAPS * CHANNELS, PAIR_BYTES = X::BYTES + Y::BYTES;
    static constexpr int PIPELINE_BYTES = STAGES * COUNT * PAIR_BYTES;
    static constexpr int SHARED_BYTES = PIPELINE_BYTES > 4 * WEIGHTS ? PIPELINE_BYTES : 4 * WEIGHTS;

    struct Sums {
        float at[3][2][VECTORS][4];  // by row of the kernel, 16 filters and 8 channels
    };
};

// `x` and `y` are the lane's rows in the tile of the input and of the output's gradient.
template <typename T, typename Team, int STRIDE>
static __device__ __forceinline__ void multiply_tile(typename Team::Sums *sums, const char *x, const char *y)
{
    uint4 gradients[HALF_TILE][2];
    UNROLL for (int row = 0; row < HALF_TILE; row++) UNROLL for (int f = 0; f < 2; f++) gradients[row][f] =
        load_matrices<true>(y + row * Team::Y::ROW + f * 32);
    UNROLL for (int in_row = 0; in_row < (HALF_TILE - 1) * STRIDE + 3; in_row++)
        UNROLL for (int c = 0; c < Team::VECTORS / 2; c++)
    {
        uint4 b = load_matrices<true>(x + in_row * Team::X::ROW + c * 32);
        UNROLL for (int row = 0; row < HALF_TILE; row++) UNROLL for (int f = 0; f < 2; f++)
        {
            int ky = in_row - row * STRIDE;
            if (ky < 0 || ky > 2) continue;
            mma<T>(sums->at[ky][f][2 * c], gradients[row][f], {b.x, b.y});
            mma<T>(sums->at[ky][f][2 * c + 1], gradients[row][f], {b.z, b.w});
        }
    }
}

// The teams add their sums up one after another. `own` is the lane's first weight.
template <typename Team, int CHANNELS>
static __device__ __forceinline__ void store_share(float *share, float *total, const typename Team::Sums &sums, int own)
{
    for (int turn = 0; turn < Team::COUNT; turn++) {
        __syncthreads();
        if (turn != threadIdx.x / Team::TEAM_THREADS) continue;
        UNROLL for (int ky = 0; ky < 3; ky++) UNROLL for (int f = 0; f < 4; f++)
            UNROLL for (int c = 0; c < Team::VECTORS; c++)
        {
            float2 *pair = (float2 *)(total + own + (f * 8 * TAPS + ky * 3) * CHANNELS + c * 8),
                   before = turn ? *pair : float2{};
            *pair = {before.x + sums.at[ky][f / 2][c][f % 2 * 2], before.y + sums.at[ky][f / 2][c][f % 2 * 2 + 1]};
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < Team::WEIGHTS / 4; i += THREADS) ((float4 *)share)[i] = ((const float4 *)total)[i];
}

template <typename T, int CHANNELS, int FILTERS, int STRIDE>
static __global__ void __launch_bounds__(THREADS, 1)
    shares_kernel(BY_REFERENCE Convolution v, const T *x, const T *dy, float *shares)
{
    using Team = Teams<CHANNELS, FILTERS, STRIDE>;
    extern __shared__ uint4 shared[];
    int team = threadIdx.x / Team::TEAM_THREADS, member = threadIdx.x % Team::TEAM_THREADS, lane = member % WARP,
        warp = member / WARP;
    int kx = warp % 3, filter = warp / 3 * 32;
    int x_row =
        lane / 8 % 2 * HALF_TILE * STRIDE * Team::X::ROW + (lane % 8 * STRIDE + kx) * Team::X::PITCH + lane / 16 * 16;
    int y_row = Team::X::BYTES + lane / 16 * HALF_TILE * Team::Y::ROW + lane % 8 * Team::Y::PITCH + 2 * filter +
                lane / 8 % 2 * 16;
    auto tile_number = [&](int round) { return (int)((round * gridDim.x + blockIdx.x) * Team::COUNT) + team; };
    auto stage = [&](int round) { return (char *)shared + (round % STAGES * Team::COUNT + team) * Team::PAIR_BYTES; };
    auto fetch = [&](int round) {
        if (tile_number(round) < tile_count(v)) {
            TilePlace at = tile_place(v, tile_number(round));
            tile_fetch<CHANNELS, Team::SIDE, Team::TEAM_THREADS>(
                stage(round), x, v.in_h, v.in_w, {at.n, at.top * STRIDE - 1, at.left * STRIDE - 1}, member);
            tile_fetch<FILTERS, TILE, Team::TEAM_THREADS>(stage(round) + Team::X::BYTES, dy, v.out_h, v.out_w, at,
                                                          member);
        }
        copy_commit();
    };

    typename Team::Sums sums = {};
    for (int round = 0; round < STAGES - 1; round++) fetch(round);
    for (int round = 0; tile_number(round) - team < tile_count(v); round++) {
        copy_wait<STAGES - 2>();
        __syncthreads();
        fetch(round + STAGES - 1);
        if (tile_number(round) < tile_count(v))
            multiply_tile<T, Team, STRIDE>(&sums, stage(round) + x_row, stage(round) + y_row);
    }
    int own = ((filter + lane / 4) * TAPS + kx) * CHANNELS + lane % 4 * 2;
    store_share<Team, CHANNELS>(shares + (size_t)blockIdx.x * Team::WEIGHTS, (float *)shared, sums, own);
}

// A block adds up the shares of 32 weights: each warp some of them, and then the first warp those sums.
template <typename T>
static __global__ void add_shares_kernel(T *gradient, const float *shares, int share_count)
{
    constexpr int WARPS = BLOCK_THREADS / WARP;
    __shared__ float sums[WARPS][WARP];
    int lane = threadIdx.x % WARP, weight = blockIdx.x * WARP + lane;
    float sum = 0;
#pragma unroll 17
    for (int share = threadIdx.x / WARP; share < share_count; share += WARPS)
        sum += shares[share * gridDim.x * WARP + weight];
    sums[threadIdx.x / WARP][lane] = sum;
    __syncthreads();
    if (threadIdx.x >= WARP) return;
    for (int warp = 1; warp < WARPS; warp++) sum += sums[warp][lane];
    gradient[weight] = (T)sum;
}

template <typename T, int CHANNELS, int FILTERS, int STRIDE>
static void gradient_launch(Gpu *gpu, const Convolution &v, const ConvOperands &o)
{
    using Team = Teams<CHANNELS, FILTERS, STRIDE>;
    int blocks = min_int(gpu->device.hardware.processors, (int)ceil_div(tile_count(v), Team::COUNT));
    blocks = min_int(blocks, (int)(o.scratch_bytes / (Team::WEIGHTS * sizeof(float))));
    if (LAUNCH(gpu, shares_kernel<T, CHANNELS, FILTERS, STRIDE>, blocks, BlockShape{THREADS, Team::SHARED_BYTES, false},
               v, (const T *)o.x, (const T *)o.y, (float *)o.scratch))
        LAUNCH(gpu, add_shares_kernel<T>, Team::WEIGHTS / WARP, BLOCK_THREADS, (T *)o.w, (const float *)o.scratch,
               blocks);
}

template <typename T>
static NarrowKernel choose(const Convolution &v)
{
    if (v.stride_x == 2) return v.channels == 32 && v.filters == 64 ? gradient_launch<T, 32, 64, 2> : nullptr;
    if (v.channels == 16 && v.filters == 32) return gradient_launch<T, 16, 32, 1>;
    if (v.channels == 32 && v.filters == 32) return gradient_launch<T, 32, 32, 1>;
    return v.channels == 32 && v.filters == 64 ? gradient_launch<T, 32, 64, 1> : nullptr;
}

NarrowKernel narrow_weight_gradient_for(const Convolution &v)
{
    return v.type == TYPE_F16 ? choose<__half>(v) : choose<__nv_bfloat16>(v);
}
