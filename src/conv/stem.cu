// The stem's forward passes (stem.h). Each reads the input once, and the second writes the result. With a stride of 1
// their arithmetic sets the pace.
#include "conv/stem.cuh"

#define FOR_UPPER_TILES(ky, other, half)                                                                               \
    FOR_KERNEL_ROWS(ky)                                                                                                \
    UNROLL for (int other = ky; other < STEM_SIZE; other++) UNROLL for (int half = 0; half < 2; half++)

// sum(p p') is symmetric, so a row of the kernel meets only itself and the later ones, half of their channels at a
// time.
struct PatchMoments {
    float at[STEM_SIZE][STEM_SIZE][2][4];
};

// The inner dimension is the pixels, two corners of 8 quads, so the patches are transposed. Tensor cores round their
// sums towards zero, and a variance is a small difference of these. So they only add up a warp's 32 pixels.
template <typename T>
static __device__ __forceinline__ void add_patch_moments(PatchMoments *moments, Patches p)
{
    FOR_CORNERS(k) FOR_KERNEL_ROWS(ky) p.at[k][ky] = {transposed(p.at[k][ky].x), transposed(p.at[k][ky].y)};
    FOR_UPPER_TILES(ky, other, half)
    {
        float sums[4] = {};
        UNROLL for (int k = 0; k < 4; k += 2)
        {
            uint2 left = p.at[k][other], right = p.at[k + 1][other];
            mma<T>(sums, {p.at[k][ky].x, p.at[k][ky].y, p.at[k + 1][ky].x, p.at[k + 1][ky].y},
                   half ? uint2{left.y, right.y} : uint2{left.x, right.x});
        }
        UNROLL for (int i = 0; i < 4; i++) moments->at[ky][other][half][i] += sums[i];
    }
}

typedef float PatchMatrix[PATCH_SLOTS][PATCH_SLOTS + 1];

// The warps take turns, so that the order is fixed.
static __device__ __forceinline__ void add_up_warps(PatchMatrix &matrix, const PatchMoments &own)
{
    int g = threadIdx.x % WARP / 4, t = threadIdx.x % 4;
    for (int turn = 0; turn < EPILOGUE_THREADS / WARP; turn++) {
        if (turn == threadIdx.x / WARP) FOR_UPPER_TILES(ky, other, half) UNROLL for (int i = 0; i < 4; i++)
            {
                int row = ky * PATCH_ROW + g / 2 * STEM_CHANNELS + i / 2 * 2 + g % 2;
                int column = other * PATCH_ROW + t * STEM_CHANNELS + half * 2 + i % 2;
                float sum = own.at[ky][other][half][i] + (turn ? matrix[row][column] : 0);
                matrix[row][column] = sum;
                if (other != ky) matrix[column][row] = sum;
            }
        __syncthreads();
    }
}

template <typename T>
static __global__ void __launch_bounds__(EPILOGUE_THREADS, EPILOGUE_BLOCKS_PER_PROCESSOR)
    moments_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    __shared__ PatchMatrix matrix;
    prefetch((const uint2 *)o.in[EPILOGUE_WEIGHTS].data + min_int(threadIdx.x, o.c - 1) * STEM_SIZE * STEM_SIZE);
    await_previous_kernel();
    PatchMoments moments = {};
    FOR_WARP_QUADS(first, 1, a)
    {
        int index = first + threadIdx.x % WARP / 4;
        prefetch_patches(o, a, index + WARP_STEP(1));
        add_patch_moments<T>(&moments, load_patches<T>(o, a, index));
    }
    add_up_warps(matrix, moments);

    int filters = padded(o.c);
    for (int i = threadIdx.x; i < (filters + 1) * PATCH_SLOTS; i += EPILOGUE_THREADS) {
        int filter = i / PATCH_SLOTS, slot = i % PATCH_SLOTS;
        own_products(o, filter)[slot] =
            filter < filters ? filter_patch<T>(o, filter, matrix[slot]) : matrix[slot][PATCH_ONE];
    }
    store_stem_partials<T>(o, a, 0, filters);
}

template <typename T, int SETS, Family FAMILY, bool POOLS>
static __global__ void __launch_bounds__(EPILOGUE_THREADS, EPILOGUE_BLOCKS_PER_PROCESSOR)
    activate_kernel(BY_REFERENCE Operands o, BY_REFERENCE EpilogueArgs a)
{
    StemWarp<T, SETS> w = stem_start<T, SETS>(o, a);
    FOR_WARP_QUADS(first, SETS, a)
    {
        Quad q = quad_or_none<true>(o, a, blockIdx.z, own_quad(w, first));
        if (a.stride > 1) prefetch_patches(o, a, own_quad(w, first + WARP_STEP(SETS)));
        Corners<float> x = stem_convolve(&w, o, a, first);
        if (q.real[0] && w.c < o.c) write_activated<T, FAMILY, POOLS>(o, a, w.affine, q, w.c, x);
    }
}

#define MOMENTS(T) moments_kernel<T>
#define ACTIVATE(T) STEM_VARIANT(activate_kernel, T)

static void launch(const Step *step, Gpu *gpu, BatchnormKernel kernel, int tiles)
{
    const EpilogueArgs &a = *(const EpilogueArgs *)step->args;
    LAUNCH(gpu, kernel, dim3(tiles, a.parts, a.groups), BlockShape{EPILOGUE_THREADS, 0, true}, step->operands, a);
}

void stem_moments_gpu(const Step *step, Gpu *gpu)
{
    launch(step, gpu, FOR_HALF_TYPE(batchnorm_type(step), MOMENTS), 1);
}

void stem_activate_gpu(const Step *step, Gpu *gpu)
{
    launch(step, gpu, FOR_HALF_TYPE(batchnorm_type(step), ACTIVATE), (int)ceil_div(step->operands.c, STEM_TILE));
}
