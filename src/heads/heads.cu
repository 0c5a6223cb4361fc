// The heads on the GPU, a thread to a prediction. They touch little memory; their time goes into the loops over ground
// truths.
#include "gpu/elementwise.cuh"
#include "heads/anchor/detection.h"
#include "heads/anchor/gaussian.h"
#include "heads/anchor/region.h"
#include "heads/anchor/yolo_exact_loss.h"
#include "heads/anchor_free/box_coding.h"
#include "heads/classify/classify.h"
#include "heads/loss_sums.cuh"

// Each block makes one of an image's loss sums, added up in a fixed order.
template <auto loss, typename Args>
static __global__ void __launch_bounds__(BLOCK_THREADS) loss_kernel(BY_REFERENCE Operands o, BY_REFERENCE Args args)
{
    int image = blockIdx.x / LOSS_PARTS, part = blockIdx.x % LOSS_PARTS;
    LossSums t = {};
    for (int i = part * BLOCK_THREADS + threadIdx.x; i < preds_per_image(o, args.grid); i += LOSS_PARTS * BLOCK_THREADS)
        loss_sums_add(&t, loss(o, args, pred_at(o, args.grid, image, i)));
    store_block_sums(t, (LossSums *)o.out[HEAD_LOSS_SUMS].data + blockIdx.x);
}

template <auto decode, typename Args>
static __global__ void __launch_bounds__(BLOCK_THREADS) decode_kernel(BY_REFERENCE Operands o, BY_REFERENCE Args args)
{
    int i = (int)thread_number(), preds = preds_per_image(o, args.grid);
    if (i < o.n * preds) decode(o, args, pred_at(o, args.grid, i / preds, i % preds));
}

template <auto loss>
static void head_loss_gpu(const Step *step, Gpu *gpu)
{
    using Args = decltype(head_args_of(loss));
    LAUNCH(gpu, loss_kernel<loss, Args>, step->operands.n * LOSS_PARTS, BLOCK_THREADS, step->operands,
           *(const Args *)step->args);
}

template <auto decode>
static void head_decode_gpu(const Step *step, Gpu *gpu)
{
    using Args = decltype(head_args_of(decode));
    const Operands &o = step->operands;
    const Args &args = *(const Args *)step->args;
    LAUNCH(gpu, decode_kernel<decode, Args>, blocks_for((size_t)o.n * preds_per_image(o, args.grid)), BLOCK_THREADS, o,
           args);
}

// Defines the three GPU functions of HeadKernels.
#define GPU_HEAD(head)                                                                                                 \
    GPU_ELEMENTWISE(head##_output_gpu, head##_output)                                                                  \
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

void anchor_free_decode_gpu(const Step *step, Gpu *gpu)
{
    head_decode_gpu<anchor_free_decode>(step, gpu);
}

GPU_ELEMENTWISE(softmax_totals_gpu, softmax_totals)
GPU_ELEMENTWISE(softmax_output_gpu, softmax_output)

void class_loss_gpu(const Step *step, Gpu *gpu)
{
    head_loss_gpu<class_loss>(step, gpu);
}
