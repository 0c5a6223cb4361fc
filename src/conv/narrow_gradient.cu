// The weight gradient of narrow convolutions (narrow.h). The inner dimension of the products is the pixels. The block's
// teams take a tile each per stage of a pipeline. It reads each tensor once, and leaves a share of the gradient per
// block.
#include "conv/narrow.cuh"

constexpr int THREADS = NARROW_GRADIENT_WARPS * WARP;

template <int ROW>
struct Teams {
    static constexpr int CHANNELS = NARROW_GRADIENT_SHAPES[ROW].in, FILTERS = NARROW_GRADIENT_SHAPES[ROW].out;
    static constexpr int STRIDE = NARROW_GRADIENT_SHAPES[ROW].stride, WEIGHTS = FILTERS * TAPS * CHANNELS;
    static constexpr int WARPS = team_warps(NARROW_GRADIENT_SHAPES[ROW]), COUNT = NARROW_GRADIENT_WARPS / WARPS;
    using X = SharedWindow<CHANNELS, window_side(STRIDE), STRIDE>;
    using Y = SharedWindow<FILTERS, TILE, 1>;

    // A warp's, in sixteens.
    static constexpr int OWN_CHANNELS = CHANNELS > 16 ? 2 : 1, OWN_FILTERS = FILTERS > 16 ? 2 : 1;

    struct Sums {
        float at[3][OWN_FILTERS][2 * OWN_CHANNELS][4];  // by row of the kernel, 16 filters and 8 channels
    };
};

// A warp's place in its team, and the first of its weights.
struct Member {
    int team, warp;
    int kx, filter, channel;
};

template <typename Team>
static __device__ __forceinline__ Member member_of_team()
{
    int team = threadIdx.x / WARP / Team::WARPS, warp = threadIdx.x / WARP % Team::WARPS, half = warp / 3 * 32;
    return {team, warp, warp % 3, Team::FILTERS > 32 ? half : 0, Team::CHANNELS > 32 ? half : 0};
}

template <typename T, typename Team>
static __device__ __forceinline__ void multiply_tile(typename Team::Sums *sums, const char *x, Member m)
{
    using X = typename Team::X;
    using Y = typename Team::Y;
    unsigned lane = threadIdx.x % WARP;
    const char *y = x + X::BYTES + lane / 16 * HALF_TILE * Y::ROW;
    x += lane / 8 % 2 * HALF_TILE * Team::STRIDE * X::ROW;
    uint4 gradients[HALF_TILE][Team::OWN_FILTERS];
    UNROLL for (int row = 0; row < HALF_TILE; row++) UNROLL for (int f = 0; f < Team::OWN_FILTERS; f++)
        gradients[row][f] =
            load_matrices<true>(y + row * Y::ROW + Y::offset(lane % 8, m.filter / LANES + 2 * f + lane / 8 % 2));
    UNROLL for (int in_row = 0; in_row < (HALF_TILE - 1) * Team::STRIDE + 3; in_row++)
        UNROLL for (int c = 0; c < Team::OWN_CHANNELS; c++)
    {
        uint4 b = load_matrices<true>(x + in_row * X::ROW +
                                      X::offset(lane % 8 * Team::STRIDE + m.kx, m.channel / LANES + 2 * c + lane / 16));
        UNROLL for (int row = 0; row < HALF_TILE; row++) UNROLL for (int f = 0; f < Team::OWN_FILTERS; f++)
        {
            int ky = in_row - row * Team::STRIDE;
            if (ky < 0 || ky > 2) continue;
            mma<T>(sums->at[ky][f][2 * c], gradients[row][f], {b.x, b.y});
            mma<T>(sums->at[ky][f][2 * c + 1], gradients[row][f], {b.z, b.w});
        }
    }
}

// The teams add their sums up one after another.
template <typename Team>
static __device__ __forceinline__ void store_share(float *share, float *total, const typename Team::Sums &sums,
                                                   Member m)
{
    constexpr int FILTER_GROUPS = Team::FILTERS < 32 ? Team::FILTERS / 8 : 4;
    constexpr int CHANNEL_GROUPS = Team::CHANNELS < 32 ? Team::CHANNELS / 8 : 4;
    int lane = threadIdx.x % WARP,
        own = ((m.filter + lane / 4) * TAPS + m.kx) * Team::CHANNELS + m.channel + lane % 4 * 2;
    for (int turn = 0; turn < Team::COUNT; turn++) {
        __syncthreads();
        if (turn != m.team) continue;
        UNROLL for (int ky = 0; ky < 3; ky++) UNROLL for (int f = 0; f < FILTER_GROUPS; f++)
            UNROLL for (int c = 0; c < CHANNEL_GROUPS; c++)
        {
            float2 *pair = (float2 *)(total + own + (f * 8 * TAPS + ky * 3) * Team::CHANNELS + c * 8),
                   before = turn ? *pair : float2{};
            *pair = {before.x + sums.at[ky][f / 2][c][f % 2 * 2], before.y + sums.at[ky][f / 2][c][f % 2 * 2 + 1]};
        }
    }
    __syncthreads();
    for (int i = threadIdx.x; i < Team::WEIGHTS / 4; i += THREADS) ((float4 *)share)[i] = ((const float4 *)total)[i];
}

template <typename T, int ROW>
static __global__ void __launch_bounds__(THREADS, 1)
    shares_kernel(BY_REFERENCE NarrowArgs a, const T *x, const T *dy, float *shares)
{
    using Team = Teams<ROW>;
    using X = typename Team::X;
    using Y = typename Team::Y;
    extern __shared__ __align__(128) uint4 shared[];
    const Convolution &v = a.v;
    Member m = member_of_team<Team>();
    auto windows = [&](int stage) { return (char *)shared + (stage * Team::COUNT + m.team) * (X::BYTES + Y::BYTES); };
    int tiles = v.n * narrow_tiles_per_image(v), distance = gridDim.y * Team::COUNT;
    TilePlace at = tile_place(v, m.team * gridDim.y + blockIdx.y), step = tile_place(v, distance);
    auto fetch = [&](int stage) {
        if (at.n < v.n) {
            window_fetch<X, Team::WARPS>(windows(stage), x, v.in_h, v.in_w,
                                         {at.n, at.top * Team::STRIDE - 1, at.left * Team::STRIDE - 1}, m.warp);
            window_fetch<Y, Team::WARPS>(windows(stage) + X::BYTES, dy, v.out_h, v.out_w, at, m.warp);
        }
        copy_commit();
        at = tile_after(v, at, step);
    };

    typename Team::Sums sums = {};
#pragma unroll 1
    for (int stage = 0; stage < a.stages - 1; stage++) fetch(stage);
    for (int first = blockIdx.y, stage = 0; first < tiles; first += distance) {
        copy_wait(a.stages - 2);
        __syncthreads();
        fetch(stage ? stage - 1 : a.stages - 1);
        if (first + m.team * (int)gridDim.y < tiles) multiply_tile<T, Team>(&sums, windows(stage), m);
        stage = stage + 1 < a.stages ? stage + 1 : 0;
    }
    store_share<Team>(shares + (size_t)blockIdx.y * Team::WEIGHTS, (float *)shared, sums, m);
}

template <typename T>
static void launch(const Step *step, Gpu *gpu)
{
    const NarrowArgs &a = *(const NarrowArgs *)step->args;
    const Operands &o = step->operands;
    with_constant_row<COUNT_OF(NARROW_GRADIENT_SHAPES)>(a.shape, [&](auto row) {
        LAUNCH(gpu, shares_kernel<T, decltype(row)::value>, dim3(1, a.parts),
               BlockShape{THREADS, a.shared_bytes, false}, a, (const T *)o.in[0].data, (const T *)o.in[1].data,
               (float *)o.out[0].data);
    });
}

#define LAUNCHER(T) launch<T>

void narrow_weight_gradient_gpu(const Step *step, Gpu *gpu)
{
    FOR_HALF_TYPE(step->operands.in[0].type, LAUNCHER)(step, gpu);
}
