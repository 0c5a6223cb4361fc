// A convolution as the libraries see it: padding channels count as real ones.
#pragma once

#include "plan/plan.h"

enum ConvPass { CONV_FORWARD, CONV_DATA_GRADIENT, CONV_WEIGHT_GRADIENT };

// Output pixel o, tap k reads input pixel o * stride + k * dilation - border. Weights are
// [groups][filters][size][size][channels]. The struct has no padding and no pointers, so that it can serve as a key.
struct Convolution {
    ConvPass pass;
    int type;  // a Type
    int n;
    int in_h, in_w, in_stride;
    int out_h, out_w, out_stride;
    int groups, channels, filters;  // the last two per group
    int size, stride_y, stride_x, dilation, border;
};

// A step reads two of x, w and y as in[0] and in[1], in that order, and writes the third as out[0]; x and y stand for
// their gradients where the pass has those. out[1] is scratch memory.
struct ConvOperands {
    void *x, *w, *y;
    void *scratch;
    size_t scratch_bytes;
};

inline ConvOperands conv_operands(const Step *step)
{
    const Operands &o = step->operands;
    void *first = o.in[0].data, *second = o.in[1].data, *result = o.out[0].data;
    switch (((const Convolution *)step->args)->pass) {
    case CONV_FORWARD: return {first, second, result, o.out[1].data, tensor_bytes(o.out[1])};
    case CONV_DATA_GRADIENT: return {result, first, second, o.out[1].data, tensor_bytes(o.out[1])};
    default: return {first, result, second, o.out[1].data, tensor_bytes(o.out[1])};
    }
}

// The length of one filter, which is also that of one output pixel's patch of the input, per group.
HD int conv_depth(const Convolution &v)
{
    return v.size * v.size * v.channels;
}

HD size_t conv_weight_count(const Convolution &v)
{
    return (size_t)v.groups * v.filters * conv_depth(v);
}

// The input already is the matrix of patches.
HD bool conv_is_pointwise(const Convolution &v)
{
    return v.size == 1 && v.stride_x == 1 && v.stride_y == 1 && v.border == 0;
}

// The groups do not cover the padding of the pass's result, which has to be zeroed apart from them.
inline bool conv_leaves_padding(const Convolution &v)
{
    if (v.pass == CONV_FORWARD) return v.groups * v.filters != v.out_stride;
    return v.pass == CONV_DATA_GRADIENT && v.groups * v.channels != v.in_stride;
}

// The output position whose tap `k` reads input position `i` along one axis, or -1.
HD int conv_reader(const Convolution &v, int i, int k, int stride, int outputs)
{
    int reach = i + v.border - k * v.dilation;
    if (stride == 1) return reach >= 0 && reach < outputs ? reach : -1;  // a GPU has no instruction that divides
    return reach >= 0 && reach % stride == 0 && reach / stride < outputs ? reach / stride : -1;
}
