// The heads on the GPU, a thread to a slot. They touch little memory; their time goes into the loops over truths.
#include "gpu/formula.cuh"
#include "heads/anchor/detection.h"
#include "heads/anchor/gaussian.h"
#include "heads/anchor/region.h"
#include "heads/anchor/yolo_exact.h"
#include "heads/classify/classify.h"

// Each block makes one of an image's tallies, added up in a fixed order.
template <auto loss, typename Args>
static __global__ void __launch_bounds__(BLOCK_THREADS) loss_kernel(BY_REFERENCE Operands o, BY_REFERENCE Args args)
{
    __shared__ Tally warps[BLOCK_THREADS / WARP];
    int image = blockIdx.x / TALLY_PARTS, part = blockIdx.x % TALLY_PARTS;
    Tally t = {};
    for (int i = part * BLOCK_THREADS + threadIdx.x; i < slots_per_image(o, args.grid);
         i += TALLY_PARTS * BLOCK_THREADS)
        tally_add(&t, loss(o, args, slot_at(o, args.grid, image, i)));
    t = {warp_sum(t.box_squares), warp_sum(t.other_squares), warp_sum(t.iou), warp_sum(t.box_loss),
         warp_sum(t.assigned)};
    if (threadIdx.x % WARP == 0) warps[threadIdx.x / WARP] = t;
    __syncthreads();
    if (threadIdx.x > 0) return;
    for (int warp = 1; warp < BLOCK_THREADS / WARP; warp++) tally_add(&t, warps[warp]);
    ((Tally *)o.out[HEAD_TALLIES].data)[blockIdx.x] = t;
}

template <auto decode, typename Args>
static __global__ void __launch_bounds__(BLOCK_THREADS) decode_kernel(BY_REFERENCE Operands o, BY_REFERENCE Args args)
{
    int i = (int)thread_number(), slots = slots_per_image(o, args.grid);
    if (i < o.n * slots) decode(o, args, slot_at(o, args.grid, i / slots, i % slots));
}

template <auto loss>
static void head_loss_gpu(const Step *step, Gpu *gpu)
{
    using Args = decltype(head_args_of(loss));
    LAUNCH(gpu, loss_kernel<loss, Args>, step->operands.n * TALLY_PARTS, BLOCK_THREADS, step->operands,
           *(const Args *)step->args);
}

template <auto decode>
static void head_decode_gpu(const Step *step, Gpu *gpu)
{
    using Args = decltype(head_args_of(decode));
    const Operands &o = step->operands;
    const Args &args = *(const Args *)step->args;
    LAUNCH(gpu, decode_kernel<decode, Args>, blocks_for((size_t)o.n * slots_per_image(o, args.grid)), BLOCK_THREADS, o,
           args);
}

// Defines the three GPU functions of HeadKernels.
#define GPU_HEAD(head)                                                                                                 \
    GPU_FORMULA(head##_output_gpu, head##_output)                                                                      \
    void head##_loss_gpu(const Step *step, Gpu *gpu)                                                                   \
    {                                                                                                                  \
        head_loss_gpu<head##_loss>(step, gpu);                                                                         \
    }                                                                                                                  \
    void head##_decode_gpu(const Step *step, Gpu *gpu)                                                                 \
    {                                                                                                                  \
        head_decode_gpu<head##_decode>(step, gpu);                                                                     \
    }

GPU_HEAD(detection)
GPU_HEAD(gaussian)
GPU_HEAD(region)
GPU_HEAD(yolo)

void yolo_exact_loss_gpu(const Step *step, Gpu *gpu)
{
    head_loss_gpu<yolo_exact_loss>(step, gpu);
}

GPU_FORMULA(softmax_totals_gpu, softmax_totals)
GPU_FORMULA(softmax_output_gpu, softmax_output)

void class_loss_gpu(const Step *step, Gpu *gpu)
{
    head_loss_gpu<class_loss>(step, gpu);
}
