#include "gpu/launch.cuh"
#include "image/preprocess.h"

constexpr int ROWS_PER_THREAD = 8, BLOCK_WIDTH = WARP, BLOCK_HEIGHT = BLOCK_THREADS / WARP;

// The patch that has all of a thread's pixels, if there is one and they are all there.
static __device__ __forceinline__ const MosaicPatch *patch_of_column(const InputTransform &t, int u, int top,
                                                                     int bottom)
{
    for (const MosaicPatch *p = t.patches; !t.effects.blended && p < t.patches + t.patch_count; p++)
        if (u >= p->left && u < p->right && top < p->bottom && bottom > p->top)
            return top >= p->top && bottom <= p->bottom && bottom - top == ROWS_PER_THREAD ? p : nullptr;
    return nullptr;
}

// With the patch in registers, all that depends on the column alone is computed once.
static __device__ __forceinline__ void render_column(const Tensor &out, MosaicPatch patch, int u, int top)
{
    int channels = out.c == 3 ? 3 : 1;
#pragma unroll 2
    for (int v = top; v < top + ROWS_PER_THREAD; v++)
        color_store(out, blockIdx.z, v, u, patch_color(patch, channels, u, v, SAMPLING_BILINEAR));
}

// A block renders a patch of one input, whose transform it keeps in shared memory. Neighbouring threads read
// neighbouring source pixels, so each source byte comes from memory once; the colour maths sets the pace.
static __global__ void __launch_bounds__(BLOCK_THREADS)
    preprocess_kernel(BY_REFERENCE Tensor out, const InputTransform *transforms)
{
    constexpr int WORDS = sizeof(InputTransform) / sizeof(int);
    static_assert(WORDS <= BLOCK_THREADS);
    __shared__ __align__(alignof(InputTransform)) int words[WORDS];
    const InputTransform &transform = *(const InputTransform *)words;
    unsigned word = threadIdx.y * BLOCK_WIDTH + threadIdx.x;
    if (word < WORDS) words[word] = ((const int *)&transforms[blockIdx.z])[word];
    __syncthreads();
    int u = blockIdx.x * BLOCK_WIDTH + threadIdx.x, top = (blockIdx.y * BLOCK_HEIGHT + threadIdx.y) * ROWS_PER_THREAD;
    int bottom = u < out.w ? min_int(top + ROWS_PER_THREAD, out.h) : top;
    bool averages = false;
    for (int i = 0; i < transform.patch_count; i++) averages |= transform.patches[i].averages;
    if (averages)
        for (int v = top; v < bottom; v++) preprocess_pixel(out, transform, blockIdx.z, v, u, SAMPLING_AREA);
    else if (const MosaicPatch *only = patch_of_column(transform, u, top, bottom))
        render_column(out, *only, u, top);
    else
        for (int v = top; v < bottom; v++) preprocess_pixel(out, transform, blockIdx.z, v, u, SAMPLING_BILINEAR);
}

static __global__ void from_nchw_kernel(BY_REFERENCE Tensor out, const float *planes)
{
    size_t pixel = thread_number();
    if (pixel < tensor_pixels(out))
        from_nchw_pixel(out, planes, (int)(pixel / out.w / out.h), (int)(pixel / out.w % out.h), (int)(pixel % out.w));
}

void preprocess_gpu(const Step *step, Gpu *gpu)
{
    const Tensor &out = step->operands.out[0];
    dim3 blocks(ceil_div(out.w, BLOCK_WIDTH), ceil_div(out.h, BLOCK_HEIGHT * ROWS_PER_THREAD), out.n);
    LAUNCH(gpu, preprocess_kernel, blocks, dim3(BLOCK_WIDTH, BLOCK_HEIGHT), out,
           (const InputTransform *)step->operands.in[0].data);
}

void from_nchw_gpu(const Step *step, Gpu *gpu)
{
    const Tensor &out = step->operands.out[0];
    LAUNCH(gpu, from_nchw_kernel, blocks_for(tensor_pixels(out)), BLOCK_THREADS, out,
           (const float *)step->operands.in[0].data);
}
