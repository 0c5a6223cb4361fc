// Our own kernels for 1 x 1 convolutions whose weights fit into shared memory. Such a layer is bound by memory traffic,
// and cuDNN is close to that bound. What these kernels save is the passes around it. With C channels and K filters,
// a pixel costs
//
//                                                  through cuDNN    here
//     forward, with batch norm's moments           C + 2K           C + K
//     forward, with the activation                 C + 3K           C + K
//     the gradients of x, the input and weights    2C + 5K          2C + 2K
//
// They visit pixels in the quads of kernels/batchnorm.h, and take their operands in its order.
#pragma once

#include "conv/conv_step.h"
#include "kernels/batchnorm.h"

// A warp multiplies squares of 32 x 32 values: pixels, channels or filters. Its pixels are the corners of 8 quads.
constexpr int SQUARE = 32, SQUARE_BYTES = SQUARE * SQUARE * 2, SQUARE_QUADS = SQUARE / 4;
constexpr int POINTWISE_WARPS = 8;

HD int squares_in(int count)
{
    return (count + SQUARE - 1) / SQUARE;
}

// ---------------------------------------------------------------- forward

constexpr int POINTWISE_BLOCKS_PER_PROCESSOR = 2;  // if their shared memory fits

// A block keeps some filters, and streams tiles of pixels past them. A stage of its pipeline is a square for each warp.
struct PointwiseTiling {
    int filter_squares, pixel_squares;  // of a block; each pair of them has a warp
    int channel_squares;
    int stages;  // 0 if the layer does not fit
    int shared_bytes;
    int splits, parts;  // the grid is (splits of the filters, parts, mini-batches)
};

PointwiseTiling pointwise_tiling(const Hardware &hardware, int channels, int filters, const EpilogueArgs &a);

bool pointwise_suits(const Hardware &hardware, const Convolution &v);

// Writes y, and returns its moments.
Tensor plan_pointwise(Plan *plan, const Convolution &v, const ConvTensors &t, int mini_batches);

// For a layer that neither measures x nor needs it again.
extern const Kernel POINTWISE_ACTIVATE;

void pointwise_moments_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void pointwise_activate_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;

// ---------------------------------------------------------------- backward

// A block takes all filters and some channels. Each of its multiplying warps keeps up to this many squares of the
// weights' gradient in registers.
constexpr int SQUARES_PER_WARP = 2;

// One of those. The teams take turns at a tile's squares of pixels, and leave a share of the gradient each.
struct WeightSquare {
    int team, filters, channels;
};

constexpr int NO_TEAM = 1 << 16;

struct PointwiseGradientTiling {
    int filter_squares, channel_squares;  // of a block
    int pixel_squares;                    // of a tile; 0 if the layer does not fit
    int teams;
    bool looks_ahead;   // y's gradient is one plain term, and there is room for LOOKAHEAD_BYTES
    int splits, parts;  // the grid is (splits of the channels, parts, mini-batches)
    WeightSquare squares[SQUARES_PER_WARP * POINTWISE_WARPS];  // each warp's first, and then each one's second
};

struct PointwiseGradient {
    EpilogueArgs epilogue;  // first, for EPILOGUE_VARIANT
    PointwiseGradientTiling tiling;
};

// Shared memory holds the weights and two tiles. Each is made of panels: columns of squares. The spare bytes after a
// panel put its neighbour's rows into the other banks.
HD int panel_bytes(int squares)
{
    return squares * SQUARE_BYTES + 2 * SQUARE;
}

// The gradient of x, and the input.
HD int gradient_tile_bytes(const PointwiseGradientTiling &t)
{
    return (t.filter_squares + t.channel_squares) * panel_bytes(t.pixel_squares);
}

HD int gradient_weight_bytes(const PointwiseGradientTiling &t)
{
    return t.channel_squares * panel_bytes(t.filter_squares);
}

// After those, x and y's gradient for the next tile: two quads of vectors for each thread.
constexpr int LOOKAHEAD_BYTES = EPILOGUE_THREADS * 2 * 4 * LANES * 2;

HD int gradient_shared_bytes(const PointwiseGradientTiling &t)
{
    return gradient_weight_bytes(t) + 2 * gradient_tile_bytes(t) + (t.looks_ahead ? LOOKAHEAD_BYTES : 0);
}

bool pointwise_gradient_suits(const Hardware &hardware, const Convolution &v);

// Appends what stands for the epilogue's last pass, whose operands are `o`, and for both passes of the convolution.
// `gradients` has those of x and w.
void plan_pointwise_gradient(Plan *plan, const Convolution &v, const EpilogueArgs &a, const Operands &o,
                             const ConvTensors &t, const ConvTensors &gradients);

void pointwise_gradient_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
