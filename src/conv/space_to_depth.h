// A layer of stride 2 on an image, as the first of a ResNet or of YOLOv5, has too few channels for cuDNN's tensor
// cores, which then take up to 60 times its floor. With each 2 x 2 pixels of the input and of the weights folded into
// one of 16 channels, it is an ordinary convolution of stride 1.
#pragma once

#include "conv/conv_step.h"
#include "plan/elementwise.h"

constexpr int UNFOLDED_CHANNELS = LANES / 2, FOLDED_CHANNELS = 4 * UNFOLDED_CHANNELS;

// The result starts `margin` pixels above and left of in[0], with zeros. Reads and writes each value once.
HD Vec space_to_depth_op(const Operands &o, const int &margin, Place at)
{
    const Tensor &in = o.in[0];
    int y = 2 * at.y + at.c / LANES - margin;
    Vec folded = {};
    FOR_LANES(i)
    {
        int x = 2 * at.x + i / UNFOLDED_CHANNELS - margin;
        if (y >= 0 && y < in.h && x >= 0 && x < in.w)
            folded.v[i] = scalar_load(in, element(in, at.n, y, x, i % UNFOLDED_CHANNELS));
    }
    return folded;
}

// The reverse, for the weights' gradient. Has a place per pixel of out[0], and no result.
HD Vec depth_to_space_op(const Operands &o, const NoArgs &, Place at)
{
    const Tensor &in = o.in[0], &out = o.out[0];
    size_t first = element(in, at.n, at.y / 2, at.x / 2, (at.y % 2 * 2 + at.x % 2) * UNFOLDED_CHANNELS);
    for (int c = 0; c < out.stride; c++)
        scalar_store(out, element(out, at.pixel, c), c < UNFOLDED_CHANNELS ? scalar_load(in, first + c) : 0);
    return {};
}

// `x` is the layer's input.
bool space_to_depth_suits(const Hardware &hardware, const Convolution &v, const Tensor &x);

Tensor plan_folded_input(Plan *plan, const Convolution &v, Tensor x);

// As plan_convolution, forward or for the weights' gradient, with that input.
Tensor plan_folded_convolution(Plan *plan, const Convolution &v, ConvTensors t, int mini_batches);

void space_to_depth_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
void depth_to_space_gpu(const Step *step, Gpu *gpu) GPU_FUNCTION;
