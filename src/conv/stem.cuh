// How a warp gets patches of the input, and x from them (stem.h). Threads share the work as in any batch-norm pass: a
// thread has one vector of channels of a 2 x 2 quad. The matrix products are arranged so that this is just where their
// results land, without shared memory.
//
// A warp has SETS sets of 8 quads: two for up to 16 filters, and otherwise one. Lane 4 * g + t
//   - loads, for quad g of each set, the input's pixel under column t of each row of the kernel (t = 3 is the padding).
//     A row of the kernel is then one step of 16 along the products' inner dimension;
//   - owns vector t % WIDTH of quad g of set t / WIDTH. The filters are ordered to make it so.
#pragma once

#include "conv/stem.h"
#include "gpu/mma.cuh"
#include "kernels/batchnorm.cuh"

#define FOR_KERNEL_ROWS(ky) UNROLL for (int ky = 0; ky < STEM_SIZE; ky++)
#define FOR_SETS(set) UNROLL for (int set = 0; set < SETS; set++)

// ---------------------------------------------------------------- patches

// A pixel's four channels are two registers.
struct Patches {
    uint2 at[4][STEM_SIZE];  // by corner and row of the kernel
};

// Where the patches of a quad start, which may be outside the input.
struct Origin {
    int top, left;
    int row;  // the number of the first pixel in row `top`
};

__device__ __forceinline__ Origin origin_of(const Operands &o, const EpilogueArgs &a, int index)
{
    const Tensor &in = o.in[EPILOGUE_X];
    unsigned quad = blockIdx.z * quad_count(a) + index, quad_row = quad / (unsigned)(o.w / 2);
    int n = quad_row / (unsigned)(o.h / 2);
    int top = 2 * (quad_row - n * (o.h / 2)) * a.stride - 1, left = 2 * (quad - quad_row * (o.w / 2)) * a.stride - 1;
    return {top, left, (n * in.h + top) * in.w};
}

// All zero for a quad beyond the group's end. Only the outermost rows and columns of a quad can leave the input.
template <typename T>
__device__ __forceinline__ Patches load_patches(const Operands &o, const EpilogueArgs &a, int index)
{
    const Tensor &in = o.in[EPILOGUE_X];
    int t = threadIdx.x % 4;
    bool real = index < quad_count(a);
    Origin at = origin_of(o, a, min_int(index, quad_count(a) - 1));
    uint32_t one = t == STEM_SIZE && real ? pair_pack(1, 0, T()) : 0;
    uint32_t above = mask_of(at.top >= 0), below = mask_of(at.top + a.stride + 2 < in.h);
    Patches p;
    FOR_CORNERS(k) FOR_KERNEL_ROWS(ky)
    {
        int x = at.left + t + k % 2 * a.stride;
        bool column_inside = (unsigned)x < (unsigned)in.w && t < STEM_SIZE && real;
        uint32_t row_mask = k < 2 && ky == 0 ? above : k >= 2 && ky == 2 ? below : ~0u;
        unsigned row = at.row + (row_mask ? k / 2 * a.stride + ky : 1) * in.w;
        uint2 pixel = ((const uint2 *)in.data)[row + (column_inside ? x : 0)];
        uint32_t mask = mask_of(column_inside) & row_mask;
        p.at[k][ky] = {(pixel.x & mask) | (ky == 0 ? one : 0), pixel.y & mask};
    }
    return p;
}

// Too few warps fit on a multiprocessor to hide the memory's latency, so each asks for its next quads in advance.
__device__ __forceinline__ void prefetch_patches(const Operands &o, const EpilogueArgs &a, int index)
{
    const Tensor &in = o.in[EPILOGUE_X];
    Origin at = origin_of(o, a, min_int(index, quad_count(a) - 1));
    prefetch((const uint2 *)in.data + (unsigned)(at.row + (1 + threadIdx.x % 4 * a.stride / 2) * in.w + at.left + 1));
}

// The warp's quads start at `first`.
#define WARP_STEP(sets) (int)(gridDim.y * (blockDim.x / WARP) * 8 * (sets))
#define FOR_WARP_QUADS(first, sets, a)                                                                                 \
    for (int first = (blockIdx.y * (blockDim.x / WARP) + threadIdx.x / WARP) * 8 * (sets); first < quad_count(a);      \
         first += WARP_STEP(sets))

// ---------------------------------------------------------------- x

template <typename T, int SETS>
struct StemWarp {
    static constexpr int WIDTH = 4 / SETS;
    int g, t;
    int c, own_set;                       // c may lie beyond the filters
    uint2 weights[STEM_SIZE][LANES / 2];  // product j gives each lane channels 2j and 2j + 1 of its vector
    Patches patches[SETS];
    Affine affine;
};

// Within the block's tile.
template <typename T, int SETS>
__device__ __forceinline__ int filter_of(const StemWarp<T, SETS> &w, int pair)
{
    return w.g / 2 % w.WIDTH * LANES + 2 * pair + w.g % 2;
}

template <typename T, int SETS>
__device__ __forceinline__ StemWarp<T, SETS> stem_start(const Operands &o, const EpilogueArgs &a)
{
    StemWarp<T, SETS> w;
    w.g = threadIdx.x % WARP / 4;
    w.t = threadIdx.x % 4;
    w.c = blockIdx.x * STEM_TILE + w.t % w.WIDTH * LANES;
    w.own_set = w.t / w.WIDTH;
    const uint2 *taps = (const uint2 *)o.in[EPILOGUE_WEIGHTS].data;
    FOR_KERNEL_ROWS(ky) FOR_PAIRS(j)
    {
        int filter = blockIdx.x * STEM_TILE + filter_of(w, j);
        w.weights[ky][j] =
            w.t < STEM_SIZE && filter < o.c ? taps[(filter * STEM_SIZE + ky) * STEM_SIZE + w.t] : uint2{};
    }
    await_previous_kernel();
    w.affine = w.c < o.c ? affine_at(o, a, blockIdx.z, w.c) : Affine{};
    return w;
}

template <typename T, int SETS>
__device__ __forceinline__ int own_quad(const StemWarp<T, SETS> &w, int first)
{
    return first + w.g * SETS + w.own_set;
}

// Loads the patches too. The 16 rows of a product are two corners of 8 quads.
template <typename T, int SETS>
__device__ __forceinline__ Corners<float> stem_convolve(StemWarp<T, SETS> *w, const Operands &o, const EpilogueArgs &a,
                                                        int first)
{
    FOR_SETS(set) w->patches[set] = load_patches<T>(o, a, first + w->g * SETS + set);
    Corners<float> x;
    FOR_PAIRS(j) FOR_SETS(set) UNROLL for (int k = 0; k < 4; k += 2)
    {
        float sums[4] = {};
        const Patches &p = w->patches[set];
        FOR_KERNEL_ROWS(ky)
        mma<T>(sums, {p.at[k][ky].x, p.at[k + 1][ky].x, p.at[k][ky].y, p.at[k + 1][ky].y}, w->weights[ky][j]);
        UNROLL for (int i = 0; i < 4; i++) if (set == 0 || set == w->own_set) x.at[k + i / 2].vec.v[2 * j + i % 2] =
            sums[i];
    }
    return x;
}

// The instance of `kernel`, a template of <T, SETS, FAMILY, POOLS>, for `step`.
#define STEM_VARIANT(kernel, T)                                                                                        \
    (step->operands.c > STEM_TILE / 2 ? EPILOGUE_VARIANT(step, kernel, T, 1) : EPILOGUE_VARIANT(step, kernel, T, 2))

// ---------------------------------------------------------------- products with the patches

// The place in a patch of one of a filter's weights.
__device__ __forceinline__ int slot_of(int weight)
{
    return weight / PATCH_ONE * PATCH_ROW + weight % PATCH_ONE;
}

// W p, for one filter and anything that is laid out as a patch.
template <typename T>
__device__ __forceinline__ float filter_patch(const Operands &o, int filter, const float *patch)
{
    const uint2 *taps = (const uint2 *)o.in[EPILOGUE_WEIGHTS].data + filter * STEM_SIZE * STEM_SIZE;
    float sum = 0;
    UNROLL for (int i = 0; i < STEM_DEPTH; i += STEM_CHANNELS)
    {
        uint2 tap = taps[i / STEM_CHANNELS];
        float2 low = pair_unpack(tap.x, T()), high = pair_unpack(tap.y, T());
        const float *p = patch + slot_of(i);
        sum += low.x * p[0] + low.y * p[1] + high.x * p[2] + high.y * p[3];
    }
    return sum;
}

// The block's row of StemSums::products.
__device__ __forceinline__ float *own_products(const Operands &o, int filter)
{
    return (float *)o.out[1].data + element(o.out[1], blockIdx.z * gridDim.y + blockIdx.y, 0, filter, 0);
}

// Once the block has written its products of some filters, these give its partial sums. Going back, when the means are
// known, the second is that of g (x - mean).
template <typename T>
__device__ __forceinline__ void store_stem_partials(const Operands &o, const EpilogueArgs &a, int first, int count)
{
    __syncthreads();
    int filter = first + threadIdx.x;
    if (threadIdx.x >= count) return;
    const float *products = own_products(o, filter);
    const Tensor &means = o.in[EPILOGUE_MEANS];
    float mean = means.data ? ((const float *)means.data)[element(means, blockIdx.z, filter)] : 0;
    float *partials = (float *)o.out[0].data + blockIdx.y;
    partials[partial_index(o, a, blockIdx.z, 0, filter)] = products[PATCH_ONE];
    partials[partial_index(o, a, blockIdx.z, 1, filter)] =
        filter_patch<T>(o, filter, products) - mean * products[PATCH_ONE];
}
