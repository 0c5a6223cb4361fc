// The stem's backward pass (stem.h). It reads the input and the gradient of y once, and its arithmetic sets the pace.
#include "conv/stem.cuh"

template <typename T, bool POOLS>
static __device__ __forceinline__ void prefetch_upstream(const Operands &o, const EpilogueArgs &a, int index, int c)
{
    const Slice &term = o.terms.item[0];
    if (index >= quad_count(a) || o.terms.count == 0 || term.tensor.type == TYPE_F32 || !slice_covers(term, c)) return;
    Quad q = quad_at<true>(o, a, blockIdx.z, index);
    if (POOLS && term.pooled) return prefetch(vector_at<T>(term.tensor, q.pooled_pixel, c - term.first));
    FOR_CORNERS(k) prefetch(vector_at<T>(term.tensor, q.pixel[k], c - term.first));
}

// Lane 4 * g + t ends with sum(g p') of filters filter_of(2h) and filter_of(2h + 1), for column t of each row of the
// kernel, two channels to a product.
struct GradientProducts {
    float at[2][STEM_SIZE][2][4];  // by h, row of the kernel, and half of the channels
};

// The inner dimension is the pixels, two corners of 8 quads, so both operands are transposed. The rows of the other
// set's filters are zeroed, and so are those of quads beyond the end by their patches.
template <typename T, int SETS>
static __device__ __forceinline__ void add_products(GradientProducts *sums, const StemWarp<T, SETS> &w,
                                                    const Corners<T> &gradient)
{
    UNROLL for (int k = 0; k < 4; k += 2)
    {
        Packed<T> even = gradient.at[k], odd = gradient.at[k + 1];
        FOR_PAIRS(j) even.pairs[j] = transposed(even.pairs[j]), odd.pairs[j] = transposed(odd.pairs[j]);
        FOR_SETS(set) FOR_KERNEL_ROWS(ky)
        {
            uint2 left = w.patches[set].at[k][ky], right = w.patches[set].at[k + 1][ky];
            uint2 halves[2] = {{transposed(left.x), transposed(right.x)}, {transposed(left.y), transposed(right.y)}};
            UNROLL for (int h = 0; h < 2; h++)
            {
                uint4 filters = {even.pairs[2 * h], even.pairs[2 * h + 1], odd.pairs[2 * h], odd.pairs[2 * h + 1]};
                if (SETS > 1 && w.g / 2 / w.WIDTH != set) filters = {};
                mma<T>(sums->at[h][ky][0], filters, halves[0]);
                mma<T>(sums->at[h][ky][1], filters, halves[1]);
            }
        }
    }
}

// Adds up the block's warps and sets, in a fixed order.
template <typename T, int SETS>
static __device__ __forceinline__ void store_products(const Operands &o, const EpilogueArgs &a,
                                                      const StemWarp<T, SETS> &w, const GradientProducts &sums)
{
    constexpr int FILTERS = STEM_TILE / SETS, COPIES = STEM_GRADIENT_THREADS / WARP * SETS;
    __shared__ float copies[COPIES][FILTERS * PATCH_SLOTS];
    float *own = copies[threadIdx.x / WARP * SETS + w.g / 2 / w.WIDTH];
    FOR_PAIRS(j) FOR_KERNEL_ROWS(ky) UNROLL for (int c = 0; c < STEM_CHANNELS; c++)
    {
        own[filter_of(w, j) * PATCH_SLOTS + ky * PATCH_ROW + w.t * STEM_CHANNELS + c] =
            sums.at[j / 2][ky][c / 2][j % 2 * 2 + c % 2];
    }
    __syncthreads();
    int first = blockIdx.x * STEM_TILE, count = min_int(FILTERS, padded(o.c) - first);
    for (int i = threadIdx.x; i < count * PATCH_SLOTS; i += STEM_GRADIENT_THREADS) {
        float total = 0;
        UNROLL for (int copy = 0; copy < COPIES; copy++) total += copies[copy][i];
        own_products(o, first)[i] = total;
    }
    store_stem_partials<T>(o, a, first, count);
}

template <typename T, int SETS, Family FAMILY, bool POOLS>
static __global__ void __launch_bounds__(STEM_GRADIENT_THREADS, stem_gradient_blocks(STEM_TILE / SETS, POOLS))
    gradient_products_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    StemWarp<T, SETS> w = stem_start<T, SETS>(o, a);
    GradientProducts sums = {};
    FOR_WARP_QUADS(first, SETS, a)
    {
        prefetch_patches(o, a, own_quad(w, first + WARP_STEP(SETS)));
        prefetch_upstream<T, POOLS>(o, a, own_quad(w, first + WARP_STEP(SETS)), w.c);
        Upstream<T> upstream =
            read_upstream<T, POOLS>(o, quad_or_none<true>(o, a, blockIdx.z, own_quad(w, first)), w.c);
        Corners<float> x = stem_convolve(&w, o, a, first);
        Corners<T> gradient;
        FOR_PAIRS(j)
        {
            LaneGradient even = lane_gradient<FAMILY, POOLS>(a, w.affine, x, upstream, 2 * j);
            LaneGradient odd = lane_gradient<FAMILY, POOLS>(a, w.affine, x, upstream, 2 * j + 1);
            FOR_CORNERS(k) gradient.at[k].pairs[j] = pair_pack(even.g[k], odd.g[k], T());
        }
        add_products(&sums, w, gradient);
    }
    store_products(o, a, w, sums);
}

constexpr int TAPS = STEM_SIZE * STEM_SIZE, SHARE_ROWS = 64;

// A block makes one filter's gradient, and each row of its threads takes some of the parts. The products are small and
// in the L2 cache, so it is all latency.
static __global__ void __launch_bounds__(TAPS *SHARE_ROWS)
    weight_gradient_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    __shared__ float4 sums[SHARE_ROWS][TAPS];
    int filter = blockIdx.x, tap = threadIdx.x, row = threadIdx.y;
    auto at = [&](int operand, int i) {
        return ((const float *)o.in[operand].data)[element(o.in[operand], i, filter)];
    };
    float4 sum = {};
    auto add = [&](float factor, float4 x) {
        sum = {sum.x + factor * x.x, sum.y + factor * x.y, sum.z + factor * x.z, sum.w + factor * x.w};
    };
    auto products = [&](const Tensor &t, int part, int of) {
        return *(const float4 *)((const float *)t.data + element(t, part, 0, of, slot_of(tap * STEM_CHANNELS)));
    };
    await_previous_kernel();
    const Tensor &of_g = o.in[STEM_GRADIENT_PRODUCTS], &of_x = o.in[STEM_X_PRODUCTS];
#pragma unroll 4
    for (int part = row; part < of_g.n; part += SHARE_ROWS) {
        int group = part / (of_g.n / a.groups);
        add(of_x.data ? at(EPILOGUE_SCALES, 0) * inverse_deviation(at(EPILOGUE_VARIANCES, group), a.epsilon) : 1,
            products(of_g, part, filter));
    }
#pragma unroll 4
    for (int part = row; part < of_x.n; part += SHARE_ROWS) {
        int group = part / (of_x.n / a.groups);
        add(at(EPILOGUE_CORRECTION, 2 * group), products(of_x, part, filter));
        add(at(EPILOGUE_CORRECTION, 2 * group + 1), products(of_x, part, padded(o.c)));
    }
    sums[row][tap] = sum;
    __syncthreads();
    if (row > 0) return;
    for (int other = 1; other < SHARE_ROWS; other++) add(1, sums[other][tap]);
    if (filter >= o.c) sum = {};
    half_vec_store(o.out[0], (filter * TAPS + tap) * STEM_CHANNELS, sum.x, sum.y, sum.z, sum.w);
}

#define GRADIENT_SUMS(T) STEM_VARIANT(gradient_products_kernel, T)

void stem_gradient_sums_gpu(const Step *step, Gpu *gpu)
{
    const EpilogueArgs &a = *(const EpilogueArgs *)step->args;
    LAUNCH(gpu, FOR_HALF_TYPE(batchnorm_type(step), GRADIENT_SUMS),
           dim3(ceil_div(step->operands.c, STEM_TILE), a.parts, a.groups), BlockShape{STEM_GRADIENT_THREADS, 0, true},
           step->operands, a);
}

void stem_weight_gradient_gpu(const Step *step, Gpu *gpu)
{
    LAUNCH(gpu, weight_gradient_kernel, padded(step->operands.c), BlockShape{dim3(TAPS, SHARE_ROWS), 0, true},
           step->operands, *(const EpilogueArgs *)step->args);
}
