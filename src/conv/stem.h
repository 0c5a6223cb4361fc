// The stem: a network's first convolution, 3 x 3 from an input to at most 96 filters.
//
// Its output x is the largest tensor of the network, and yet costs only 27 multiplications a value. So on tensor cores
// x is never stored. And since x = W p for a patch p of the input, all sums over x follow from sums over patches:
//
//     forward     one pass finds sum(p p'), and so sum(x p'), sum(x) and sum(x^2); a second one activates
//     backward    one pass finds sum(g p'), and so sum(g) and sum(g x), where g is the gradient before the activation
//
// Batch norm makes the gradient of x factor * g + slope * x + shift. So that of the weights is
// factor * sum(g p') + slope * sum(x p') + shift * sum(p'), and takes no further pass.
#pragma once

#include "conv/conv_step.h"
#include "kernels/batchnorm.h"

constexpr int STEM_SIZE = 3, STEM_CHANNELS = LANES / 2, STEM_DEPTH = STEM_SIZE * STEM_SIZE * STEM_CHANNELS;

// Each row of a patch is padded to four pixels. The first value of that padding is 1, which adds the plain sums.
constexpr int PATCH_ROW = 4 * STEM_CHANNELS, PATCH_SLOTS = STEM_SIZE * PATCH_ROW, PATCH_ONE = STEM_SIZE * STEM_CHANNELS;

// A block takes up to this many filters.
constexpr int STEM_TILE = 32;

// The backward pass has so many accumulators that a multiprocessor holds only this many of its blocks.
constexpr int STEM_GRADIENT_THREADS = 128;

constexpr int stem_gradient_blocks(int filters, bool pools)
{
    return filters > STEM_TILE / 2 && !pools ? 3 : 2;
}

// What a pass leaves for each of its parts, of x going forward and of g going back.
struct StemSums {
    Tensor partials;  // as those of any batch-norm pass
    Tensor products;  // with the patches: a pixel of PATCH_SLOTS for each filter, and going forward one for sum(p')
};

extern const Kernel STEM_ACTIVATE;

bool stem_suits(const Hardware &hardware, const Convolution &v);

StemSums plan_stem_moments(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches);

// `o` has the operands of the epilogue's backward pass, and for the second of these its correction too.
StemSums plan_stem_gradient_sums(Plan *plan, EpilogueArgs args, const Operands &o);
void plan_stem_weight_gradient(Plan *plan, const EpilogueArgs &args, Operands o, StemSums forward, StemSums backward,
                               Tensor gradient);

enum { STEM_GRADIENT_PRODUCTS = EPILOGUE_X, STEM_X_PRODUCTS = EPILOGUE_INPUT };  // in, of the weight gradient

void stem_moments_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void stem_activate_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void stem_gradient_sums_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void stem_weight_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
