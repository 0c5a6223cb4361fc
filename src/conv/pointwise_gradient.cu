// The backward kernel of pointwise.h. It reads x, the gradient of y and the input, and writes the input's gradient,
// each once: bandwidth bound.
//
// Half of a block's warps are producers. They do the last batch-norm pass, but leave the gradient of x in shared
// memory. Meanwhile the consumers fetch the same pixels of the input, and multiply the tile before: with the weights,
// for the input's gradient, and with the input, for the weights' gradient. Neither role has registers to spare for the
// other's.
#include "conv/pointwise.cuh"
#include "kernels/batchnorm.cuh"

constexpr int PRODUCERS = EPILOGUE_THREADS, CONSUMERS = POINTWISE_WARPS * WARP, THREADS = PRODUCERS + CONSUMERS;

struct SharedTile {
    char *gradient, *input;  // panels
};

static __device__ __forceinline__ SharedTile tile_at(char *shared, const PointwiseGradientTiling &t, int turn)
{
    char *gradient = shared + gradient_weight_bytes(t) + turn * gradient_tile_bytes(t);
    return {gradient, gradient + t.filter_squares * panel_bytes(t.pixel_squares)};
}

// In quads, from one of a block's tiles to its next.
static __device__ __forceinline__ int tile_distance(const PointwiseGradientTiling &t)
{
    return gridDim.y * t.pixel_squares * SQUARE_QUADS;
}

#define FOR_TILES(first, turn, a, t)                                                                                   \
    for (int first = blockIdx.y * (t).pixel_squares * SQUARE_QUADS, turn = 0; first < quad_count(a);                   \
         first += tile_distance(t), turn = 1 - turn)

static __device__ __forceinline__ int first_channel(const PointwiseGradientTiling &t)
{
    return blockIdx.x * t.channel_squares * SQUARE;
}

// ---------------------------------------------------------------- producers

static __device__ __forceinline__ char *corner_at(char *panels, const PointwiseGradientTiling &t, unsigned quad, int k,
                                                  unsigned vector)
{
    return panels + vector / SQUARE_VECTORS * panel_bytes(t.pixel_squares) + quad / SQUARE_QUADS * SQUARE_BYTES +
           square_offset(quad % SQUARE_QUADS, vector) + k * SQUARE_QUADS * ROW_BYTES;
}

constexpr int LOOKAHEAD_STRIDE = PRODUCERS * LANES * 2;

// Too few producers fit to hide the memory's latency, and they lack the registers for a second quad. So each has its
// next one copied to a place of its own in shared memory. With several terms that costs more than it gains.
template <typename T>
static __device__ __forceinline__ void look_ahead(char *own, const Operands &o, const Quad &q, int c)
{
    const Slice &term = o.terms.item[0];
    bool covers = slice_covers(term, c);
    FOR_CORNERS(k)
    {
        copy_start(own + k * LOOKAHEAD_STRIDE, vector_at<T>(o.in[EPILOGUE_X], q.pixel[k], c), true);
        copy_start(own + (4 + k) * LOOKAHEAD_STRIDE, vector_at<T>(term.tensor, q.pixel[k], covers ? c - term.first : 0),
                   covers);
    }
    copy_commit();
}

template <typename T>
static __device__ __forceinline__ Corners<T> read_ahead(const char *own)
{
    Corners<T> corners;
    FOR_CORNERS(k) corners.at[k] = packed_read((const T *)(own + k * LOOKAHEAD_STRIDE));
    return corners;
}

template <typename T, Family FAMILY, bool POOLS>
static __device__ __forceinline__ void produce(const Operands &o, const EpilogueArgs &a,
                                               const PointwiseGradientTiling &t, char *shared)
{
    int width = padded(o.c) / LANES, quad = threadIdx.x / width, vector = threadIdx.x % width, c = vector * LANES;
    bool works = quad < t.pixel_squares * SQUARE_QUADS;
    for (int v = width + vector; works && v < t.filter_squares * SQUARE_VECTORS; v += width)
        for (int i = 0; i < 8; i++) *(uint4 *)corner_at(tile_at(shared, t, i / 4).gradient, t, quad, i % 4, v) = {};

    auto quad_from = [&](int first) { return quad_or_none<POOLS>(o, a, blockIdx.z, first + quad); };
    char *ahead = tile_at(shared, t, 2).gradient + threadIdx.x * LANES * 2;
    await_with_parameters(o, a, c);
    bool looks_ahead = !POOLS && t.looks_ahead;
    if (works && looks_ahead) look_ahead<T>(ahead, o, quad_from(blockIdx.y * t.pixel_squares * SQUARE_QUADS), c);
    Affine f = affine_at(o, a, blockIdx.z, c), correction = correction_at(o, blockIdx.z, c);
    FOR_TILES(first, turn, a, t)
    {
        if (works) {
            Quad q = quad_from(first);
            Corners<T> x;
            Upstream<T> upstream = {};
            if (looks_ahead) {
                copy_wait(0);
                x = read_ahead<T>(ahead), upstream.corners = read_ahead<T>(ahead + 4 * LOOKAHEAD_STRIDE);
                int next = first + tile_distance(t);
                if (next < quad_count(a)) look_ahead<T>(ahead, o, quad_from(next), c);
            } else {
                x = quad_read<T>(o.in[EPILOGUE_X], q, c), upstream = read_upstream<T, POOLS>(o, q, c);
            }
            Vec dx[4];
            input_gradient<FAMILY, POOLS>(dx, a, f, correction, x, upstream);
            FOR_CORNERS(k)
            packed_write((T *)corner_at(tile_at(shared, t, turn).gradient, t, quad, k, vector),
                         q.real[k] ? pack(dx[k], T()) : Packed<T>{});
        }
        roles_meet<THREADS>();
    }
}

// ---------------------------------------------------------------- consumers

// A panel for each square of channels, which are in vector_order. The rows are the filters.
static __device__ __forceinline__ void arrange_weights(char *shared, const Operands &o,
                                                       const PointwiseGradientTiling &t)
{
    constexpr int AT_ONCE = CONSUMERS / (SQUARE * SQUARE_VECTORS),
                  ROUNDS = POINTWISE_WARPS * SQUARES_PER_WARP / AT_ONCE;
    unsigned thread = threadIdx.x - PRODUCERS, vector = thread % SQUARE_VECTORS, row = thread / SQUARE_VECTORS % SQUARE;
    int stride = o.in[EPILOGUE_INPUT].stride;
    auto square_in = [&](int round) { return t.squares[round * AT_ONCE + thread / (SQUARE * SQUARE_VECTORS)]; };
    Packed<uint16_t> w[ROUNDS] = {};
    UNROLL for (int round = 0; round < ROUNDS; round++)
    {
        WeightSquare s = square_in(round);
        int filter = s.filters * SQUARE + row, c = first_channel(t) + s.channels * SQUARE + vector * LANES;
        if (s.team == 0 && filter < padded(o.c) && c < stride)
            w[round] = packed_read((const uint16_t *)o.in[EPILOGUE_WEIGHTS].data + filter * stride + c);
    }
    UNROLL for (int round = 0; round < ROUNDS; round++)
    {
        WeightSquare s = square_in(round);
        char *square = shared + s.channels * panel_bytes(t.filter_squares) + s.filters * SQUARE_BYTES;
        FOR_PAIRS(j) if (s.team == 0)((uint32_t *)(square + square_offset(row, j)))[vector] = w[round].pairs[j];
    }
}

// Of the input and its gradient, a warp has one square of pixels, in every `step`-th panel.
struct InputShare {
    int square, first_panel, step;
};

// They go from the last warp down, so that those with fewer squares of the weights get more of these.
static __device__ __forceinline__ InputShare input_share(const PointwiseGradientTiling &t)
{
    int warp = (THREADS - 1 - threadIdx.x) / WARP, step = POINTWISE_WARPS / t.pixel_squares;
    int panel = warp / t.pixel_squares < step ? warp / t.pixel_squares : t.channel_squares;
    return {kept_in_register(warp % t.pixel_squares), kept_in_register(panel), kept_in_register(step)};
}

#define FOR_OWN_PANELS(panel, c, own, t)                                                                               \
    _Pragma("unroll 1") for (int panel = (own).first_panel,                                                            \
                             c = first_channel(t) + panel * SQUARE + threadIdx.x % 4 * LANES;                          \
                             panel < (t).channel_squares; panel += (own).step, c += (own).step * SQUARE)

template <typename T>
static __device__ __forceinline__ void fetch_input(const Tensor &in, const PointwiseGradientTiling &t, InputShare own,
                                                   const Quad &q, SharedTile tile)
{
    char *to = tile.input + own.square * SQUARE_BYTES + square_offset(threadIdx.x % WARP / 4, threadIdx.x % 4);
    FOR_OWN_PANELS(panel, c, own, t)
    {
        FOR_CORNERS(k)
        if (c < in.stride)
            copy_start(to + panel * panel_bytes(t.pixel_squares) + k * SQUARE_QUADS * ROW_BYTES,
                       vector_at<T>(in, q.pixel[k], c), q.real[k]);
    }
    copy_commit();
}

template <typename T>
static __device__ __forceinline__ void write_input_gradient(const Tensor &to, const PointwiseGradientTiling &t,
                                                            InputShare own, const Quad &q, const char *weights,
                                                            SharedTile tile)
{
    FOR_OWN_PANELS(panel, c, own, t)
    {
        const char *dx = tile.gradient + own.square * SQUARE_BYTES,
                   *w = weights + panel * panel_bytes(t.filter_squares);
        SquareSums sums = {};
#pragma unroll 1
        for (int f = 0; f < t.filter_squares; f++, dx += panel_bytes(t.pixel_squares), w += SQUARE_BYTES)
            multiply_squares<T, ALONG_ROWS, DOWN_COLUMNS>(&sums, dx, w);
        FOR_CORNERS(k)
        {
            Packed<T> row = pack(square_row(sums, k), T());
            T *pixel = vector_at<T>(to, q.pixel[k], c);
            if (q.real[k] & (c < to.stride)) packed_write(pixel, row);
        }
    }
}

template <typename T>
static __device__ __forceinline__ void add_weight_gradient(SquareSums *sums, const PointwiseGradientTiling &t,
                                                           WeightSquare s, SharedTile tile)
{
    const char *dx = tile.gradient + s.filters * panel_bytes(t.pixel_squares);
    const char *in = tile.input + s.channels * panel_bytes(t.pixel_squares);
#pragma unroll 1
    for (int p = s.team; p < t.pixel_squares; p += t.teams)
        multiply_squares<T, DOWN_COLUMNS, DOWN_COLUMNS>(sums, dx + p * SQUARE_BYTES, in + p * SQUARE_BYTES);
}

static __device__ __forceinline__ void store_share(const Operands &o, const PointwiseGradientTiling &t, WeightSquare s,
                                                   const SquareSums &sums)
{
    int stride = o.in[EPILOGUE_INPUT].stride;
    float *share =
        (float *)o.out[1].data + element(o.out[1], (blockIdx.z * gridDim.y + blockIdx.y) * t.teams + s.team, 0);
    FOR_CORNERS(k) FOR_PAIRS(j)
    {
        int filter = s.filters * SQUARE + 8 * k + threadIdx.x % WARP / 4;
        int c = first_channel(t) + s.channels * SQUARE + 8 * j + threadIdx.x % 4 * 2;
        const float *pair = sums.at[k / 2][j] + k % 2 * 2;
        if (filter < padded(o.c) && c < stride) *(float2 *)(share + filter * stride + c) = {pair[0], pair[1]};
    }
}

template <typename T, bool POOLS>
static __device__ __forceinline__ void consume(const Operands &o, const EpilogueArgs &a,
                                               const PointwiseGradientTiling &t, char *shared)
{
    InputShare own = input_share(t);
    auto weight_square = [&](int i) { return t.squares[(threadIdx.x - PRODUCERS) / WARP + i * POINTWISE_WARPS]; };
    auto quad_from = [&](int first) {
        return quad_or_none<POOLS>(o, a, blockIdx.z, first + own.square * SQUARE_QUADS + threadIdx.x % WARP / 4);
    };
    arrange_weights(shared, o, t);
    await_previous_kernel();
    fetch_input<T>(o.in[EPILOGUE_INPUT], t, own, quad_from(blockIdx.y * t.pixel_squares * SQUARE_QUADS),
                   tile_at(shared, t, 0));
    SquareSums sums[SQUARES_PER_WARP] = {};
    FOR_TILES(first, turn, a, t)
    {
        copy_wait(0);
        roles_meet<THREADS>();
        int next = first + tile_distance(t);
        if (next < quad_count(a))
            fetch_input<T>(o.in[EPILOGUE_INPUT], t, own, quad_from(next), tile_at(shared, t, 1 - turn));
        SharedTile tile = tile_at(shared, t, turn);
        write_input_gradient<T>(o.out[0], t, own, quad_from(first), shared, tile);
        UNROLL for (int i = 0; i < SQUARES_PER_WARP; i++) add_weight_gradient<T>(&sums[i], t, weight_square(i), tile);
    }
    UNROLL for (int i = 0; i < SQUARES_PER_WARP; i++) if (weight_square(i).team != NO_TEAM)
        store_share(o, t, weight_square(i), sums[i]);
}

template <typename T, Family FAMILY, bool POOLS>
static __global__ void __launch_bounds__(THREADS, 1)
    gradients_kernel(BY_REFERENCE Operands o, BY_REFERENCE PointwiseGradient p)
{
    extern __shared__ __align__(128) uint4 shared[];
    if (threadIdx.x < PRODUCERS)
        produce<T, FAMILY, POOLS>(o, p.epilogue, p.tiling, (char *)shared);
    else
        consume<T, POOLS>(o, p.epilogue, p.tiling, (char *)shared);
}

#define GRADIENTS(T) EPILOGUE_VARIANT(step, gradients_kernel, T)

void pointwise_gradient_gpu(const Step *step, Gpu *gpu)
{
    const PointwiseGradient &p = *(const PointwiseGradient *)step->args;
    const PointwiseGradientTiling &t = p.tiling;
    BlockShape block = {THREADS, gradient_shared_bytes(t), true};
    LAUNCH(gpu, FOR_HALF_TYPE(step->operands.in[EPILOGUE_X].type, GRADIENTS),
           dim3(t.splits, t.parts, p.epilogue.groups), block, step->operands, p);
}
